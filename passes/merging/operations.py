"""Runs one op without control flow for all the lanes of a merged thread."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.atomic_ordering import kind_of
from lowerdeck.analysis.indexing.accesses import ATOMICS, MEMREF_OPERAND, SCALAR_ACCESSES
from lowerdeck.analysis.indexing.integers import RULES, is_integer
from lowerdeck.analysis.indexing.values import LAUNCH_IDS, IndexAnalysis, axis_of
from lowerdeck.analysis.lane_variance import BLOCK_AXES
from lowerdeck.ir import build
from lowerdeck.ir.editing import attributes_of, clone_with
from lowerdeck.passes.legalization.reductions import combiner
from lowerdeck.passes.legalization.rules import enum_case
from lowerdeck.passes.merging.buffers import Copies
from lowerdeck.passes.merging.identities import Identities
from lowerdeck.passes.merging.lanes import (
    Column,
    Groups,
    Lanes,
    Mask,
    combine,
    group_by,
    is_uniform,
    poison,
    restrict,
)
from lowerdeck.passes.merging.plan import MergePlan
from lowerdeck.passes.merging.shuffles import shuffle_lanes
from lowerdeck.passes.merging.speculation import Clamping, is_harmless
from lowerdeck.passes.merging.survey import ONCE_PER_LANE

_KEEP_NEIGHBOURS_APART = ("arith.addi", "arith.subi", "arith.muli")
"""Nothing is gained by rewriting these as an offset from another lane's, and flags are lost."""

_SUMMABLE = {
    "addf": "addf", "addi": "addi", "andi": "andi", "ori": "ori", "xori": "xori",
    "maxs": "maxsi", "mins": "minsi", "maxu": "maxui", "minu": "minui",
    "maximumf": "maximumf", "minimumf": "minimumf",
}  # fmt: skip
"""Kinds of atomic, and the arithmetic that combines two updates into one."""


class LaneValues:
    """What each value of the author's kernel has become, and the ops that compute it."""

    def __init__(
        self,
        plan: MergePlan,
        lanes: Lanes,
        identities: Identities,
        analysis: IndexAnalysis,
        global_ids: dict[ir.Value, int],
        copies: dict[ir.Value, Copies],
    ) -> None:
        """`global_ids` are the values that spell out a thread's position, with their axes."""
        self.lanes, self.analysis = lanes, analysis
        self._identities, self._global_ids, self._copies = identities, global_ids, copies
        self._plan, self._clamping = plan, Clamping(analysis)
        self._genuine = identities.genuine()
        self._columns: dict[ir.Value, Column] = {}
        self._doubtful: set[ir.Value] = set()
        """Values that may be poison in an inactive lane, so no lane is derived from another."""

    def __getitem__(self, value: ir.Value) -> Column:
        return self._columns.get(value) or [value] * self.lanes.count

    def bind(self, values: Sequence[ir.Value], columns: Sequence[Column]) -> None:
        self._columns.update(zip(values, columns, strict=True))
        self._doubtful.update(v for v, c in zip(values, columns, strict=True) if not is_uniform(c))

    def emit(self, op: ir.Operation, mask: Mask | None) -> None:
        name = op.name
        if name in LAUNCH_IDS:
            self._columns[op.result] = self._identities.columns[name, axis_of(op)]
        elif name == "arith.addi" and op.result in self._global_ids:
            self._columns[op.result] = self._global_id(op.result)
        elif name == "gpu.all_reduce":
            self._all_reduce(op, mask)
        elif name == "gpu.shuffle" and self._plan.threads[0] > 1:
            threads = self._identities.columns["gpu.thread_id", 0]
            value, offset, _ = (self[operand] for operand in op.operands)
            self.bind(list(op.results), shuffle_lanes(op, value, offset[0], threads[0]))
        elif name == "memref.assume_alignment" and mask is not None:
            self._columns[op.result] = self[op.operands[0]]  # It need not hold in inactive lanes.
        elif name in ALLOCATIONS and op.result in self._copies:
            self._copies[op.result] = self._copies[op.result].renewed()
        elif name in MEMREF_OPERAND and op.operands[MEMREF_OPERAND[name]] in self._copies:
            self._access_copy(op, mask)
        elif name in ATOMICS or name == "gpu.printf":
            self._side_effect(op, mask)
        elif name in SCALAR_ACCESSES and mask is not None and self._plan.one_path:
            self._access(op, mask)
        elif name in ALLOCATIONS and not ir.is_workgroup_memory(op.result.type):
            pass  # Each lane has its copy from the start.
        elif name != "memref.dealloc":  # A kernel's buffers have fixed storage.
            self._replicate(op, mask)

    def _global_id(self, value: ir.Value) -> Column:
        column = self._identities.columns["gpu.global_id", self._global_ids[value]]
        cast = {item: build.cast("index_cast", item, value.type) for item in dict.fromkeys(column)}
        return [cast[item] for item in column]

    def _groups(self, op: ir.Operation) -> Groups:
        """The lanes that one copy of `op` can serve."""
        if op.name in ONCE_PER_LANE:
            return [[lane] for lane in range(self.lanes.count)]
        operands = zip(*(self[operand] for operand in op.operands), strict=True)
        return list(group_by(operands).values()) or [list(range(self.lanes.count))]

    def _replicate(self, op: ir.Operation, mask: Mask | None) -> None:
        groups = self._groups(op)
        is_masked = mask is not None
        if mask is not None and is_harmless(op, [self[item] for item in op.operands], mask):
            mask = None
        results = [_run(op, partial(self._clone, op, group[0]), mask, group) for group in groups]
        is_doubtful = mask is not None or not self._doubtful.isdisjoint(op.operands)
        if is_masked and is_doubtful:
            self._doubtful.update(op.results)
        elif len(groups) > 1 and op.name in RULES and is_integer(op.result.type):
            results = [[value] for value in self._relate(op, [made[0] for made in results])]
        self._bind_results(op, groups, results)

    def _bind_results(
        self, op: ir.Operation, groups: Groups, results: list[list[ir.Value]]
    ) -> None:
        for result, values in zip(op.results, zip(*results, strict=True), strict=True):
            self._columns[result] = self.lanes.spread(groups, values)

    def _clone(self, op: ir.Operation, lane: int) -> ir.Operation:
        columns = self._columns
        return clone_with(op, lambda value: columns[value][lane] if value in columns else None)

    def _access(self, op: ir.Operation, mask: Mask) -> None:
        """In code without a fast path: clamped, or else unguarded when all lanes are active."""
        memref, indices = op.operands[0], [self[index] for index in list(op.operands)[1:]]
        groups = self._groups(op)
        if op.name == "memref.load" and self._clamping.applies(memref, indices):
            loads = [[self._clamping.load(memref, indices, group[0], mask)] for group in groups]
            self._bind_results(op, groups, loads)
            return
        if len(groups) == 1 or not self._plan.merges_neighbours:
            self._replicate(op, mask)
            return

        def each(guarded_by: Mask | None) -> list[ir.Value]:
            runs = (_run(op, partial(self._clone, op, g[0]), guarded_by, g) for g in groups)
            return [value for results in runs for value in results]

        types = [result.type for result in op.results for _ in groups]
        everyone = combine("andi", mask.active)
        made = build.if_(everyone, partial(each, None), partial(each, mask), types)
        self.bind(list(op.results), [self.lanes.spread(groups, made)] if types else [])

    def _side_effect(self, op: ir.Operation, mask: Mask | None) -> None:
        """An atomic or a print, which a block that repeats another's work must leave out.

        Lanes that update one element add up their shares first, as the order is open.
        """
        if self._genuine is not None:
            mask = Mask(restrict(mask, self._genuine), has_active_lane=False)
        kind = kind_of(op) or ""
        if kind not in _SUMMABLE:
            self._replicate(op, mask)
            return
        shares, *place = (self[operand] for operand in op.operands)
        for group in group_by(zip(*place, strict=True)).values():
            total = _fold(_SUMMABLE[kind], shares, group, mask)

            def update(lane: int = group[0], share: ir.Value = total) -> ir.Operation:
                atomic = self._clone(op, lane)
                atomic.operands[0] = share
                return atomic

            _run(op, update, mask, group)

    def _relate(self, op: ir.Operation, values: list[ir.Value]) -> list[ir.Value]:
        """Derives each of `values` from an earlier one, if they are a known distance apart.

        So the lanes of `i / 128` become one value, and those of `i % n` stay neighbours.
        """
        firsts: dict[Hashable, tuple[ir.Value, int]] = {}
        related = []
        for value in values:
            form = self.analysis.form(value)
            first, constant = firsts.setdefault(form.symbolic_part, (value, form.constant))
            if constant == form.constant:
                value = first
            elif op.name not in _KEEP_NEIGHBOURS_APART:
                value = build.arith("addi", first, form.constant - constant)
            related.append(value)
        return related

    def _all_reduce(self, op: ir.Operation, mask: Mask | None) -> None:
        """The lanes of one block are combined first, in the thread."""
        column, merge = self[op.operands[0]], combiner(enum_case(op, "op"))

        def reduce_block(lanes: list[int]) -> ir.Operation:
            total = reduce(merge, (column[lane] for lane in lanes))
            copy = clone_with(op, lambda _: total)
            copy.attributes["uniform"] = ir.UnitAttr.get()
            return copy

        groups = self.lanes.groups(BLOCK_AXES)
        results = [_run(op, partial(reduce_block, group), mask, group) for group in groups]
        self._doubtful.update(op.results)
        self._bind_results(op, groups, results)

    def _access_copy(self, op: ir.Operation, mask: Mask | None) -> None:
        position = MEMREF_OPERAND[op.name]
        copies = self._copies[op.operands[position]]
        columns = [self[operand] for operand in op.operands]
        lanes = range(self.lanes.count)
        owners = lanes if op.name in ONCE_PER_LANE else map(copies.copy_of, lanes)
        groups = list(group_by(zip(owners, *columns, strict=True)).values())

        def access(lane: int) -> ir.Operation:
            operands = [column[lane] for column in columns]
            indices = copies.indices(operands[position + 1 :], copies.copy_of(lane))
            kept = attributes_of(op)
            kept.pop("alignment", None)
            operands[position:] = [copies.memref, *indices]
            return build.op(op.name, operands, [item.type for item in op.results], **kept)

        results = [_run(op, partial(access, group[0]), mask, group) for group in groups]
        self._doubtful.update(op.results)
        self._bind_results(op, groups, results)


def _fold(name: str, values: Column, lanes: Sequence[int], mask: Mask | None) -> ir.Value:
    """The `values` of the active ones among `lanes`, combined."""
    total, *others = (values[lane] for lane in lanes)
    if mask is None:
        return reduce(partial(build.arith, name), others, total)
    started, *flags = (mask.active[lane] for lane in lanes)
    for value, is_active in zip(others, flags, strict=True):
        extended = build.select(started, build.arith(name, total, value), value)
        total = build.select(is_active, extended, total)
        started = build.arith("ori", started, is_active)
    return total


def _run(
    op: ir.Operation, make: Callable[[], ir.Operation], mask: Mask | None, lanes: Sequence[int]
) -> list[ir.Value]:
    """The results of `make`, which stands for `op` and runs only if one of `lanes` is active."""
    guard = None if mask is None else mask.guard(lanes)
    if guard is None:
        return list(make().results)
    types = [result.type for result in op.results]
    if not types or op.name in ATOMICS:  # An atomic whose result seems used would have to acquire.

        def perform() -> None:
            make()

        build.if_(guard, perform)
        return poison(types)
    return build.if_(guard, lambda: list(make().results), partial(poison, types), types)
