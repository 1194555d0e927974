"""Lowers the ops in which threads exchange values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.uniformity import Uniformity
from lowerdeck.ir import build
from lowerdeck.ir.inlining import copy_body
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization import lanes
from lowerdeck.passes.legalization.block_shape import BlockShape
from lowerdeck.passes.legalization.elementwise import resize
from lowerdeck.passes.legalization.reductions import SubgroupReduction, combiner, reduce_block
from lowerdeck.passes.legalization.rules import (
    Replacement,
    Rule,
    apply_rules,
    device_code,
    enum_case,
)
from lowerdeck.passes.legalization.vendors import Vendor, lane_id, vendor_of


class LowerSubgroupOps(TargetPass):
    """Lowers shuffles, broadcasts and reductions of any type to moves of 32-bit words.

    A shuffle narrower than the subgroup works within each run of `width` lanes. A reduction
    covers the lanes that exist and execute it, so a block may have any size; it is shortest when
    the kernel has a `known_block_size`. `gpu.all_reduce` takes one element of workgroup memory
    for each subgroup.
    """

    name = "lower-subgroup-ops"

    def run(self, module: ir.Operation) -> None:
        rules = _Rules(vendor_of(self.target)).table()
        for code in device_code(module):
            if found := ir.find(code, *rules):
                _mark_uniform([op for op in found if op.name.endswith("_reduce")])
                apply_rules(code, rules)


def _mark_uniform(reductions: list[ir.Operation]) -> None:
    analyses: dict[ir.Operation, Uniformity] = {}
    for op in reductions:
        if "uniform" not in op.attributes:
            function = ir.ancestor(op, *ir.FUNCTIONS)
            if function not in analyses:
                analyses[function] = Uniformity(function)
            if analyses[function].is_converged(op.block):
                op.attributes["uniform"] = ir.UnitAttr.get()


@dataclass(frozen=True)
class _Rules:
    vendor: Vendor

    @property
    def size(self) -> int:
        return self.vendor.target.subgroup_size

    def table(self) -> Mapping[str, Rule]:
        return {
            "gpu.shuffle": self.shuffle,
            "gpu.rotate": self.rotate,
            "gpu.subgroup_broadcast": self.broadcast,
            "gpu.subgroup_reduce": self.subgroup_reduce,
            "gpu.all_reduce": self.all_reduce,
            "gpu.subgroup_size": lambda _: build.constant(self.size),
            "gpu.subgroup_id": partial(self.query, BlockShape.subgroup),
            "gpu.num_subgroups": partial(self.query, BlockShape.subgroups),
        }

    def query(self, ask: Callable[[BlockShape], ir.Value], op: ir.Operation) -> Replacement:
        return build.cast("index_castui", ask(BlockShape.around(op, self.size)), op.result.type)

    def shuffle(self, op: ir.Operation) -> Replacement:
        value, offset, width = op.operands
        mode, distance, count = enum_case(op, "mode"), *map(ir.constant_int, (offset, width))
        if count is not None:
            self.check_fits(op, count)
        segment = _Segment(self.vendor, width)
        if mode == "xor" and count and count.bit_count() == 1 and distance in range(count):
            moved = lanes.read_partner(self.vendor, value, distance or 0, segment.members)
            return [moved, build.constant(1, build.int_type(1))]
        arithmetic = {"xor": "xori", "up": "subi", "down": "addi"}
        source = offset if mode == "idx" else build.arith(arithmetic[mode], segment.lane, offset)
        valid = build.compare("ult", source, width)
        return [segment.read(value, build.select(valid, source, segment.lane)), valid]

    def rotate(self, op: ir.Operation) -> Replacement:
        offset, width = ir.attribute(op, "offset"), ir.attribute(op, "width")
        self.check_fits(op, width)
        segment = _Segment(self.vendor, build.constant(width, build.int_type(lanes.WORD_BITS)))
        source = build.arith("remui", build.arith("addi", segment.lane, offset), width)
        return [segment.read(op.operands[0], source), build.compare("ult", lane_id(), width)]

    def broadcast(self, op: ir.Operation) -> Replacement:
        value, *chosen = op.operands
        members = self.vendor.active_lanes()
        lane = chosen[0] if chosen else lanes.lowest_lane(members)
        return lanes.read_lane(self.vendor, value, lane, members)

    def subgroup_reduce(self, op: ir.Operation) -> Replacement:
        kind, [value] = enum_case(op, "op"), op.operands
        size = ir.attribute(op, "cluster_size", self.size)
        stride = ir.attribute(op, "cluster_stride", 1)
        self.check_fits(op, size * stride)
        reduction = SubgroupReduction(self.vendor, combiner(kind), kind, size, stride)
        if "uniform" in op.attributes:
            return reduction.over_existing_lanes(value, BlockShape.around(op, self.size))
        return reduction.over(value, self.vendor.active_lanes())

    def all_reduce(self, op: ir.Operation) -> Replacement:
        if "uniform" not in op.attributes:
            raise ir.error(
                op,
                "gpu.all_reduce needs all threads of the block, but some may not get here; "
                "mark it `uniform` if they all do",
            )

        def own_combiner(lhs: ir.Value, rhs: ir.Value) -> ir.Value:
            return copy_body(op, [lhs, rhs], [lhs.type])[0]

        kind = enum_case(op, "op") if "op" in op.attributes else None
        combine = combiner(kind) if kind else own_combiner
        reduction = SubgroupReduction(self.vendor, combine, kind, self.size)
        repeats = op.block != ir.body(ir.ancestor(op, *ir.FUNCTIONS))
        block = BlockShape.around(op, self.size)
        return reduce_block(reduction, op.operands[0], block, repeats=repeats)

    def check_fits(self, op: ir.Operation, count: int) -> None:
        if not 0 < count <= self.size:
            chip = self.vendor.target.chip
            message = f"{op.name} spans {count} lanes, but a subgroup of {chip} has {self.size}"
            raise ir.error(op, message)


class _Segment:
    """The run of `width` lanes that this thread is in."""

    def __init__(self, vendor: Vendor, width: ir.Value) -> None:
        self._vendor = vendor
        size = vendor.target.subgroup_size
        own_lane = lane_id()
        self.lane = build.arith("remui", own_lane, width)
        self._first = build.arith("subi", own_lane, self.lane)
        if ir.constant_int(width) == size:
            self.members = lanes.all_lanes(vendor)
        else:
            run = lanes.first_lanes(vendor, build.arith("minui", width, size))
            self.members = build.arith("shli", run, resize(self._first, size))

    def read(self, value: ir.Value, lane: ir.Value) -> ir.Value:
        source = build.arith("addi", self._first, lane)
        return lanes.read_lane(self._vendor, value, source, self.members)
