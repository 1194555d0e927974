"""The kernel for reductions and chains of them, along rows or along columns.

A block has `lanes` threads for each of its results. They take the reduced steps in turn, then
combine what they have by shuffles and through workgroup memory, so that each knows the total.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.linalg import combiners, expr
from lowerdeck.passes.linalg.evaluator import Evaluator
from lowerdeck.passes.linalg.expr import Expr, Loop, Reduce
from lowerdeck.passes.linalg.nest import Nest, Store
from lowerdeck.passes.linalg.schedules import Reduction, Rows
from lowerdeck.passes.linalg.site import Site, Space, if_below, is_multiple

_Values = list[ir.Value]


def emit_reduction(nest: Nest, schedule: Reduction, site: Site, share: Loop | None) -> None:
    """With `share`, that many blocks divide the steps, and each stores a result of its own."""
    result_width = 1 if isinstance(schedule, Rows) else schedule.vector
    blocks = Space(nest.parallel, result_width).size.ceildiv(schedule.threads // schedule.lanes)
    with site.kernel(schedule, blocks, share.size if share else 1) as kernel:
        team = _Team(kernel, schedule, site.target.subgroup_size)
        _Builder(nest, schedule, kernel, team, share).build()


class _Team:
    """The threads that share one result, or one vector of results."""

    def __init__(self, kernel: Kernel, schedule: Reduction, subgroup_size: int) -> None:
        self._kernel = kernel
        self.size = schedule.lanes
        self.per_block = schedule.threads // schedule.lanes
        thread = kernel.thread_id()
        if isinstance(schedule, Rows):
            self._spacing = 1
            self.number, self.lane = thread // self.size, thread % self.size
        else:
            self._spacing = self.per_block
            self.number, self.lane = thread % self.per_block, thread // self.per_block
        if self.per_block == 1:
            self.number = Index(0)
        if self.size == 1:
            self.lane = Index(0)
        self._subgroup_size = subgroup_size
        self._in_subgroup = max(min(self.size, subgroup_size // self._spacing), 1)

    def combine(self, combiners: Sequence[str], parts: Sequence[_Values]) -> list[_Values]:
        """For each combiner, the team's totals of some scalars that every member has."""
        totals = [
            [self._shuffled(combiner, scalar) for scalar in scalars]
            for combiner, scalars in zip(combiners, parts, strict=True)
        ]
        subgroups = self.size // self._in_subgroup
        if subgroups == 1:
            return totals
        buffers = [
            self._kernel.shared([len(scalars), subgroups, self.per_block], scalars[0].type)
            for scalars in totals
        ]

        def publish() -> None:
            subgroup = self.lane // self._in_subgroup
            for buffer, scalars in zip(buffers, totals, strict=True):
                for slot, scalar in enumerate(scalars):
                    build.store(scalar, buffer, [slot, subgroup.raw, self.number.raw])

        if_below(self.lane % self._in_subgroup, Index(1), self._in_subgroup > 1, publish)
        build.barrier()
        return [
            [
                _fold(
                    combiner,
                    [build.load(buffer, [slot, g, self.number.raw]) for g in range(subgroups)],
                )
                for slot in range(buffer.type.shape[0])
            ]
            for combiner, buffer in zip(combiners, buffers, strict=True)
        ]

    def _shuffled(self, combiner: str, value: ir.Value) -> ir.Value:
        i32, i1 = build.int_type(32), build.int_type(1)
        mode = ir.Attribute.parse("#gpu<shuffle_mode xor>")
        for bit in range(self._in_subgroup.bit_length() - 1):
            distance = build.constant(self._spacing << bit, i32)
            width = build.constant(self._subgroup_size, i32)
            other = build.op("gpu.shuffle", [value, distance, width], [value.type, i1], mode=mode)
            value = build.arith(combiner, value, other.results[0])
        return value


class _Builder:
    def __init__(
        self, nest: Nest, schedule: Reduction, kernel: Kernel, team: _Team, share: Loop | None
    ) -> None:
        self._nest, self._schedule, self._team = nest, schedule, team
        self._by_rows = isinstance(schedule, Rows)
        width = schedule.vector
        results = Space(nest.parallel, 1 if self._by_rows else width, kernel)
        self._steps = Space(nest.reduced, width if self._by_rows else 1, kernel)

        # A team past the last result repeats it and stores nothing, so barriers stay uniform.
        result = kernel.block_id() * team.per_block + team.number
        self._active = None
        if not is_multiple(results.size, team.per_block):
            self._active = result.below(results.size)
            result = result.min(results.size - 1)
        position = results.position(result)
        self._first, self._stride = team.lane, Index(team.size)
        if share is not None:
            position[share] = kernel.block_id("y")
            self._first += position[share] * team.size
            self._stride *= kernel.index(share.size)
        along = (nest.reduced if self._by_rows else nest.parallel)[-1]
        self._result = Evaluator(kernel, position, along, width)

        count = self._steps.size.static
        resident = share is None and count and count <= team.size * schedule.unroll
        self._resident = self._resident_steps(count) if count and resident else None

    def build(self) -> None:
        nest = self._nest
        per_step = [store for store in nest.stores if nest.spans_reduced(store.target)]
        per_result = [store for store in nest.stores if store not in per_step]
        phases = _phases(nest.reductions)
        one_pass = len(phases) == 1 and not expr.find((s.value for s in per_step), Reduce)
        store_early = one_pass and self._resident is None
        for totals in phases:
            self._reduce(totals, per_step if store_early else [])

        late = [] if store_early else per_step
        self._prepare([store.value for store in (*late, *per_result)])
        if nest.updates_in_place:  # Other threads may still have to read the old values.
            build.barrier()
        if late:
            self._store_steps(late)
        if per_result:
            leader = self._team.lane.equals(0) if self._team.size > 1 else None
            self._store(per_result, self._result, leader)

    def _resident_steps(self, count: int) -> list[tuple[Evaluator, ir.Value | None]]:
        """An evaluator for each of this thread's steps, and whether the step exists."""
        steps = []
        for start in range(0, count, self._team.size):
            step, exists = self._first + start, None
            if start + self._team.size > count:
                step, exists = step.min(count - 1), step.below(count)
            steps.append((self._result.at(self._steps.position(step)), exists))
        return steps

    def _prepare(self, values: Sequence[Expr]) -> None:
        """Evaluates what all steps share, and what resident steps need, ahead of any branch."""
        self._result.hoist(values)
        for evaluator, _ in self._resident or ():
            evaluator.learn(self._result)
            evaluator.hoist(values)

    def _reduce(self, totals: Sequence[Reduce], stores: Sequence[Store]) -> None:
        values = [*(total.term for total in totals), *(store.value for store in stores)]
        self._prepare(values)
        neutrals = [
            self._result.widen(build.constant(combiners.neutral(t.combiner, t.type), t.type))
            for t in totals
        ]

        def accumulate(sums: _Values, step: Evaluator, exists: ir.Value | None = None) -> _Values:
            terms = [step.wide(total.term) for total in totals]
            if exists is not None:
                terms = list(map(partial(build.select, exists), terms, neutrals))
            return [
                build.arith(t.combiner, *pair) for t, *pair in zip(totals, sums, terms, strict=True)
            ]

        def visit(steps: Sequence[Evaluator], sums: _Values) -> _Values:
            for step in steps:
                step.hoist(values)
            for step in steps:
                sums = accumulate(sums, step)
                self._store(stores, step)
            return sums

        sums = neutrals
        for step, exists in self._resident or ():
            sums = accumulate(sums, step, exists)
        if self._resident is None:
            sums = self._loop(visit, sums)

        names = [total.combiner for total in totals]
        parts = list(map(_scalars, sums))
        if self._by_rows:
            parts = [[_fold(name, scalars)] for name, scalars in zip(names, parts, strict=True)]
        for total, scalars in zip(totals, self._team.combine(names, parts), strict=True):
            varies = len(scalars) > 1 and self._nest.parallel[-1] in total.loops
            self._result.define(total, build.from_elements(scalars) if varies else scalars[0])

    def _store_steps(self, stores: Sequence[Store]) -> None:
        def visit(steps: Sequence[Evaluator], nothing: _Values) -> _Values:
            for step in steps:
                step.hoist(store.value for store in stores)
            for step in steps:
                self._store(stores, step)
            return nothing

        for step, exists in self._resident or ():
            self._store(stores, step, exists)
        if self._resident is None:
            self._loop(visit, [])

    def _store(
        self, stores: Sequence[Store], evaluator: Evaluator, condition: ir.Value | None = None
    ) -> None:
        def store_all() -> None:
            inner = evaluator.at({})
            for store in stores:
                inner.store(store)

        conditions = [each for each in (self._active, condition) if each is not None]
        if stores and conditions:
            build.if_(_fold("andi", conditions), store_all)
        else:
            store_all()

    def _loop(
        self, visit: Callable[[Sequence[Evaluator], _Values], _Values], carried: _Values
    ) -> _Values:
        """Visits this thread's steps `unroll` at a time, then the rest one at a time."""
        unroll, stride, count = self._schedule.unroll, self._stride, self._steps.size
        if self._active is not None:
            count = Index(build.select(self._active, count.value, 0))

        def body(number: int, start: ir.Value, *values: ir.Value) -> _Values:
            steps = [Index(start) + stride * i for i in range(number)]
            return visit([self._result.at(self._steps.position(s)) for s in steps], list(values))

        span = stride * unroll
        bulk = count // span * span
        if unroll > 1 and bulk != 0:
            carried = build.for_(
                self._first.raw, bulk.raw, span.raw, partial(body, unroll), carried
            )
            if bulk == count:
                return carried
        rest = self._first + bulk if unroll > 1 else self._first
        return build.for_(rest.raw, count.raw, stride.raw, partial(body, 1), carried)


def _phases(totals: Sequence[Reduce]) -> list[list[Reduce]]:
    """Groups `totals`, given operands first, so that each needs only earlier groups."""
    depths: dict[Reduce, int] = {}
    for total in totals:
        needed = expr.find([total.term], Reduce)
        depths[total] = 1 + max((depths[other] for other in needed), default=-1)
    return [[t for t in totals if depths[t] == depth] for depth in sorted(set(depths.values()))]


def _scalars(value: ir.Value) -> _Values:
    if not isinstance(value.type, ir.VectorType):
        return [value]
    return [build.extract(value, lane) for lane in range(value.type.shape[0])]


def _fold(combiner: str, values: Sequence[ir.Value]) -> ir.Value:
    return reduce(partial(build.arith, combiner), values)
