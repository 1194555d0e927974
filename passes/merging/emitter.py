"""Runs a kernel's control flow for all the lanes of a merged thread.

Where the lanes agree, a branch or loop stays as it is. Where they may not, there is a fast path for
when all are active, and an exact one in which each op that could do harm has its own guard.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

from lowerdeck import ir
from lowerdeck.analysis.aliases import WRITES
from lowerdeck.analysis.indexing.accesses import ATOMICS
from lowerdeck.analysis.indexing.ordering import COLLECTIVES, is_pure
from lowerdeck.analysis.lane_variance import Axes
from lowerdeck.ir import build
from lowerdeck.passes.merging.lanes import (
    Column,
    Mask,
    combine,
    is_uniform,
    poison,
    restrict,
    select,
)
from lowerdeck.passes.merging.operations import LaneValues
from lowerdeck.passes.merging.plan import MergePlan
from lowerdeck.passes.merging.survey import contains
from lowerdeck.passes.tuning.loops import as_index, for_like, trip_count

Body = Sequence["ir.Operation"]
"""The ops of a block, with its terminator last."""

_WORTH_A_FAST_PATH = frozenset((*WRITES, *ATOMICS, "scf.for", "scf.while"))
_FEW_OPS = 12


class _Slots:
    """Values that pass through a region's boundary: one slot for each group of lanes."""

    def __init__(self, emitter: Emitter, values: Iterable[ir.Value]) -> None:
        self._lanes, self._analysis = emitter.values.lanes, emitter.values.analysis
        originals = list(values)
        self._groups = [self._lanes.groups(emitter.axes_of(value)) for value in originals]
        pairs = zip(originals, self._groups, strict=True)
        self.types = [value.type for value, groups in pairs for _ in groups]

    def pack(self, columns: Iterable[Column]) -> list[ir.Value]:
        pairs = zip(columns, self._groups, strict=True)
        return [column[group[0]] for column, groups in pairs for group in groups]

    def unpack(self, slots: Iterable[ir.Value]) -> list[Column]:
        slots = list(slots)
        self._analysis.leave_open(slots)  # The loop that they go around may be half built.
        remaining = iter(slots)
        return [self._lanes.spread(groups, remaining) for groups in self._groups]


class Emitter:
    def __init__(
        self, values: LaneValues, axes_of: Callable[[ir.Value], Axes], plan: MergePlan
    ) -> None:
        self.values, self.axes_of, self._fast_paths = values, axes_of, not plan.one_path
        # The loads of neighbours can be combined only where they have no guards of their own.
        loads = {"memref.load"} if plan.merges_neighbours else set()
        self._worth_a_fast_path = _WORTH_A_FAST_PATH | loads

    def body(self, ops: Body, mask: Mask | None) -> list[Column]:
        """Emits `ops` at the insertion point, and returns what their terminator passes on."""
        for op in ops[:-1]:
            with op.location:
                if op.name == "scf.if":
                    bodies = [ir.ops_in(block) for region in op.regions for block in region.blocks]
                    self.branch(self.values[op.operands[0]], bodies, list(op.results), mask)
                elif op.name == "scf.for":
                    self._for(op, mask)
                elif op.name == "scf.while":
                    self._while(op, mask)
                else:
                    self.values.emit(op, mask)
        return self._columns(ops[-1].operands)

    def _columns(self, values: Iterable[ir.Value]) -> list[Column]:
        return [self.values[value] for value in values]

    def branch(
        self,
        conditions: Column,
        bodies: Sequence[Body],
        results: Sequence[ir.Value],
        mask: Mask | None,
    ) -> None:
        slots = _Slots(self, results)

        def together(body: Body) -> list[ir.Value]:
            return slots.pack(self.body(body, mask))

        def apart() -> list[ir.Value]:
            outcomes = [
                self._masked(body, restrict(mask, conditions, holds=side == 0), slots)
                for side, body in enumerate(bodies)
            ]
            pairs = zip(*outcomes, strict=True) if results else ()
            return slots.pack(select(conditions, *pair) for pair in pairs)

        # Where no lane need be active, the condition may be poison.
        is_flattened = mask is not None and not mask.has_active_lane
        if not self._fast_paths and results:  # Loads on both sides of it may then be shared.
            is_flattened |= all(map(self._is_flat, bodies))
        if is_uniform(conditions) and not is_flattened:
            sides = [partial(together, body) for body in bodies]
            made = build.if_(conditions[0], sides[0], next(iter(sides[1:]), None), slots.types)
        elif mask is None and self._fast_paths and self._has_fast_path(bodies[0]):
            everyone = combine("andi", conditions)
            made = build.if_(everyone, partial(together, bodies[0]), apart, slots.types)
        else:
            made = apart()
        self.values.bind(results, slots.unpack(made))

    def _has_fast_path(self, body: Body) -> bool:
        """Threads on different paths could not meet at a barrier or a shuffle."""
        return contains(body, self._worth_a_fast_path) and not contains(body, COLLECTIVES)

    def _is_flat(self, body: Body) -> bool:
        """Whether `body` is better run whatever the mask, than skipped when no lane is active."""
        if contains(body, (*COLLECTIVES, "scf.for", "scf.while")):
            return False
        if not self._fast_paths:
            return True
        is_short = len(body) <= _FEW_OPS or all(map(is_pure, body[:-1]))
        return is_short and not contains(body, ("scf.if",))

    def _masked(self, body: Body, active: Column, slots: _Slots) -> list[Column]:
        if self._is_flat(body):
            return self.body(body, Mask(active, has_active_lane=False))

        def run() -> list[ir.Value]:
            return slots.pack(self.body(body, Mask(active, has_active_lane=True)))

        skip = partial(poison, slots.types) if slots.types else None
        return slots.unpack(build.if_(combine("ori", active), run, skip, slots.types))

    def _while(self, loop: ir.Operation, mask: Mask | None) -> None:
        before, after = ir.body(loop, 0), ir.body(loop, 1)
        entering, leaving = _Slots(self, before.arguments), _Slots(self, loop.results)

        def test(*slots: ir.Value) -> list[ir.Value]:
            self.values.bind(list(before.arguments), entering.unpack(slots))
            again, *passed = self.body(ir.ops_in(before), mask)
            return [again[0], *leaving.pack(passed)]

        def repeat(*slots: ir.Value) -> list[ir.Value]:
            self.values.bind(list(after.arguments), leaving.unpack(slots))
            return entering.pack(self.body(ir.ops_in(after), mask))

        initial = entering.pack(self._columns(loop.operands))
        merged = build.op("scf.while", initial, leaving.types, regions=2)
        build.fill_region(merged.regions[0], entering.types, test, "scf.condition")
        build.fill_region(merged.regions[1], leaving.types, repeat)
        self.values.bind(list(loop.results), leaving.unpack(merged.results))

    def _for(self, loop: ir.Operation, mask: Mask | None) -> None:
        start, stop, step, *initial = self._columns(loop.operands)
        slots = _Slots(self, loop.results)
        if is_uniform(start) and is_uniform(stop):

            def iteration(counter: ir.Value, *carried: ir.Value) -> list[ir.Value]:
                counters = [counter] * len(start)
                return slots.pack(self.iteration(loop, counters, slots.unpack(carried), mask))

            made = for_like(loop, start[0], stop[0], step[0], iteration, slots.pack(initial))
        else:
            made = _RaggedLoop(self, loop, slots, mask).emit(slots.pack(initial))
        self.values.bind(list(loop.results), slots.unpack(made))

    def iteration(
        self, loop: ir.Operation, counters: Column, carried: Sequence[Column], mask: Mask | None
    ) -> list[Column]:
        block = ir.body(loop)
        self.values.bind(list(block.arguments), [counters, *carried])
        return self.body(ir.ops_in(block), mask)


class _RaggedLoop:
    """A loop whose lanes have their own bounds. Their counters are offsets from one counter."""

    def __init__(
        self, emitter: Emitter, loop: ir.Operation, slots: _Slots, mask: Mask | None
    ) -> None:
        self._emitter, self._loop, self._slots, self._mask = emitter, loop, slots, mask
        widened = cache(lambda bound: as_index(bound, loop))
        starts, stops, steps = (emitter.values[bound] for bound in list(loop.operands)[:3])
        self._start = widened(starts[0]) if mask is None else build.constant(0)
        self._step = widened(steps[0])
        offset = cache(lambda start: build.arith("subi", widened(start), self._start))
        limit = cache(lambda start, stop: build.arith("subi", widened(stop), offset(start)))
        self._offsets = [offset(start) for start in starts]
        self._limits = [limit(*bounds) for bounds in zip(starts, stops, strict=True)]

    def emit(self, initial: list[ir.Value]) -> list[ir.Value]:
        start, limits = self._start, self._limits
        if self._mask is not None:
            limits = list(select(self._mask.active, limits, [start] * len(limits)))
        elif self._all_finish_together():
            return self._together(limits[0], initial)
        elif not contains([self._loop], COLLECTIVES):
            earliest = combine("minsi", limits)
            initial = self._together(earliest, initial)
            trips = trip_count(start, earliest, self._step)
            start = build.arith("addi", start, build.arith("muli", trips, self._step))

        def iteration(counter: ir.Value, *carried: ir.Value) -> list[ir.Value]:
            is_running = cache(lambda limit: build.compare("slt", counter, limit))
            before = self._slots.unpack(carried)
            running = Mask([is_running(limit) for limit in limits], has_active_lane=True)
            after = self._run(counter, before, running)
            # A slot may stand for an inactive lane and an active one, so the mask has no say here.
            goes_on = [is_running(limit) for limit in self._limits]
            return self._slots.pack(
                select(goes_on, *pair) for pair in zip(after, before, strict=True)
            )

        is_tail = start != self._start
        stop = combine("maxsi", limits)
        return for_like(None, start, stop, self._step, iteration, initial, keep_rolled=is_tail)

    def _all_finish_together(self) -> bool:
        analysis = self._emitter.values.analysis
        start, step = analysis.signed(self._start), analysis.signed(self._step)
        lengths = (analysis.signed(limit) - start for limit in dict.fromkeys(self._limits))
        step = step.within(1, step.high)
        return len({analysis.math.floor_divide(n - 1, step)[0].key for n in lengths}) == 1

    def _together(self, stop: ir.Value, initial: list[ir.Value]) -> list[ir.Value]:
        def iteration(counter: ir.Value, *carried: ir.Value) -> list[ir.Value]:
            return self._slots.pack(self._run(counter, self._slots.unpack(carried), None))

        return build.for_(self._start, stop, self._step, iteration, initial)

    def _run(self, counter: ir.Value, carried: list[Column], mask: Mask | None) -> list[Column]:
        type_ = self._loop.operands[0].type
        own = cache(lambda by: build.cast("index_cast", build.arith("addi", counter, by), type_))
        return self._emitter.iteration(self._loop, list(map(own, self._offsets)), carried, mask)
