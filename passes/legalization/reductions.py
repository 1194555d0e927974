"""Reductions over a subgroup and over a block, built from shuffles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import workgroup_space
from lowerdeck.ir import build
from lowerdeck.passes.legalization import lanes
from lowerdeck.passes.legalization.block_shape import BlockShape
from lowerdeck.passes.legalization.vendors import Vendor, lane_id

Combiner = Callable[["ir.Value", "ir.Value"], "ir.Value"]

_INTEGER_OPS = {"add": "addi", "mul": "muli", "and": "andi", "or": "ori", "xor": "xori"}
_FLOAT_OPS = {"add": "addf", "mul": "mulf"}


def combiner(kind: str) -> Combiner:
    """The arithmetic of a reduction's kind, as the gpu and vector dialects name them."""

    def combine(lhs: ir.Value, rhs: ir.Value) -> ir.Value:
        is_float = isinstance(ir.element_type(lhs.type), ir.FloatType)
        return build.arith((_FLOAT_OPS if is_float else _INTEGER_OPS).get(kind, kind), lhs, rhs)

    return combine


@dataclass(frozen=True)
class SubgroupReduction:
    """Combines clusters of `size` lanes that lie `stride` apart.

    The first lane of a cluster combines its values in lane order, so `combine` need only be
    associative for that lane's result. `kind` names it, unless it is the user's own.
    """

    vendor: Vendor
    combine: Combiner
    kind: str | None
    size: int
    stride: int = 1

    def over_existing_lanes(self, value: ir.Value, block: BlockShape) -> ir.Value:
        if block.has_only_full_subgroups:
            return self._over_all_lanes(value)
        return self.over(value, lanes.first_lanes(self.vendor, block.lanes()))

    def over(self, value: ir.Value, members: ir.Value) -> ir.Value:
        return build.if_(
            build.compare("eq", members, -1),
            lambda: [self._over_all_lanes(value)],
            lambda: [self._lane_by_lane(value, members)],
            [value.type],
        )[0]

    def _over_all_lanes(self, value: ir.Value) -> ir.Value:
        is_whole = self.size == self.vendor.target.subgroup_size
        kind = self.kind if is_whole and value.type == build.int_type(lanes.WORD_BITS) else None
        if kind and (reduced := self.vendor.reduce(kind, value)) is not None:
            return reduced
        members = lanes.all_lanes(self.vendor)
        for step in range(self.size.bit_length() - 1):
            partner = lanes.read_partner(self.vendor, value, self.stride << step, members)
            value = self.combine(value, partner)
        return value

    def _lane_by_lane(self, value: ir.Value, members: ir.Value) -> ir.Value:
        """A butterfly would lose the values that pass through a missing lane."""
        own_lane = lane_id()
        cluster_bits = ~((self.size - 1) * self.stride)

        def visit(remaining: ir.Value, total: ir.Value, started: ir.Value) -> list[ir.Value]:
            lane = lanes.lowest_lane(remaining)
            other = lanes.read_lane(self.vendor, value, lane, members)
            distance = build.arith("xori", lane, own_lane)
            in_cluster = build.compare("eq", build.arith("andi", distance, cluster_bits), 0)
            extended = build.select(started, self.combine(total, other), other)
            return [
                build.arith("andi", remaining, build.arith("subi", remaining, 1)),
                build.select(in_cluster, extended, total),
                build.arith("ori", started, in_cluster),
            ]

        count = build.value("math.ctpop", [members], members.type)
        start = [members, value, build.constant(0, build.int_type(1))]
        return build.for_(0, count, 1, lambda _, *state: visit(*state), start)[1]


def reduce_block(
    reduction: SubgroupReduction, value: ir.Value, block: BlockShape, *, repeats: bool
) -> ir.Value:
    """Each subgroup leaves its total in workgroup memory, and every thread combines them all."""
    vendor = reduction.vendor
    partial = reduction.over_existing_lanes(value, block)
    if block.known_subgroups == 1:
        members = lanes.first_lanes(vendor, block.lanes())
        first = build.constant(0, build.int_type(lanes.WORD_BITS))
        return partial if reduction.kind else lanes.read_lane(vendor, partial, first, members)

    slots = block.known_subgroups or vendor.target.max_threads_per_block // block.subgroup_size
    type_ = ir.MemRefType.get([slots], value.type, memory_space=workgroup_space())
    partials = build.value("memref.alloc", [], type_, segments=[0, 0])

    def publish() -> None:
        build.store(partial, partials, [build.unsigned_index(block.subgroup())])

    def add_slot(slot: build.Operand, total: ir.Value) -> ir.Value:
        return reduction.combine(total, build.load(partials, [slot]))

    build.if_(build.compare("eq", lane_id(), 0), publish)
    build.barrier()
    total = build.load(partials, [0])
    if block.known_subgroups:
        total = reduce(lambda sofar, slot: add_slot(slot, sofar), range(1, slots), total)
    else:
        count = build.unsigned_index(block.subgroups())
        [total] = build.for_(1, count, 1, lambda slot, sofar: [add_slot(slot, sofar)], [total])
    if repeats:  # The next round must not overwrite what a slow thread has yet to read.
        build.barrier()
    return total
