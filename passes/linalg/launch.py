"""Turns one nest into kernels and their launches."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from lowerdeck import ir
from lowerdeck.errors import UsageError
from lowerdeck.ir import build
from lowerdeck.passes.codegen.kernel import SCHEDULE, allocate, free
from lowerdeck.passes.linalg import defaults, expr, layout, products
from lowerdeck.passes.linalg.defaults import Plan
from lowerdeck.passes.linalg.elementwise import emit_elementwise, emit_serial
from lowerdeck.passes.linalg.expr import Loop, Reduce
from lowerdeck.passes.linalg.nest import Nest, Store
from lowerdeck.passes.linalg.reduction import emit_reduction
from lowerdeck.passes.linalg.regimes import Regime, has_whole_vectors, regimes_of
from lowerdeck.passes.linalg.schedules import (
    CONTRACTION,
    Elementwise,
    Overrides,
    Reduction,
    Serial,
    Transpose,
)
from lowerdeck.passes.linalg.site import Site
from lowerdeck.passes.linalg.transpose import emit_transpose

_UNSPLIT = Overrides.parse("rows{split=1},columns{split=1}")


def launch(nest: Nest, site: Site, overrides: Overrides) -> None:
    """Builds at the current insertion point, which is in host code."""
    empty = nest.loops if nest.ordered else nest.parallel
    if not nest.values or any(loop.size == 0 for loop in empty):
        return
    if not nest.ordered:
        nest = layout.collapse_loops(nest)
    requests = {op: _request(op) for op in nest.requests}
    overrides = reduce(Overrides.then, requests.values(), overrides)
    try:
        kind = _launch_product(nest, site, overrides) or _launch_other(nest, site, overrides)
    except UsageError as failure:
        if not requests:
            raise
        raise ir.error(nest.requests[-1], str(failure)) from None
    for op, request in requests.items():
        if kind not in request.options:
            asked = ir.attribute(op, SCHEDULE)
            ir.warning(op, f"the schedule {asked!r} is unused: this op's kernel takes {kind!r}")


def _request(op: ir.Operation) -> Overrides:
    text = ir.attribute(op, SCHEDULE)
    if not isinstance(text, str):
        raise ir.error(op, f'{SCHEDULE} is a string, such as "rows{{lanes=128}}"')
    try:
        return Overrides.parse(text)
    except UsageError as failure:
        raise ir.error(op, str(failure)) from None


def _launch_product(nest: Nest, site: Site, overrides: Overrides) -> str | None:
    """Returns the kind of schedule, if `nest` is a matrix product that it takes."""
    match = products.match_product(nest)
    if match is None or any(loop.size == 0 for loop in nest.reduced):
        return None
    # Importing these takes as long as compiling a simple kernel.
    from lowerdeck.passes.contraction.emit import emit_contraction
    from lowerdeck.passes.contraction.selection import choose_schedule

    problem = products.describe(nest, match, f"{site.function}_{CONTRACTION}")
    schedule = choose_schedule(problem, site.target, overrides.of(CONTRACTION))
    if schedule is None:
        return None
    emit_contraction(problem, schedule, site.target, site.module)
    return CONTRACTION


def _launch_other(nest: Nest, site: Site, overrides: Overrides) -> str:
    plan = defaults.choose(nest, site.target, overrides)

    def launch_first_that_fits(regimes: Sequence[Regime]) -> None:
        if not regimes:
            return _launch_plan(plan, site, overrides)
        regime, *others = regimes
        special = defaults.choose(nest, site.target, regime.overrides)
        build.if_(
            regime.holds(special),
            partial(_launch_plan, special, site, regime.overrides, may_be_ragged=False),
            partial(launch_first_that_fits, others),
        )

    launch_first_that_fits(() if overrides.of(plan.schedule.name) else regimes_of(plan))
    return plan.schedule.name


def _launch_plan(plan: Plan, site: Site, overrides: Overrides, may_be_ragged: bool = True) -> None:
    nest, schedule = plan.nest, plan.schedule
    share = finish = None
    if isinstance(schedule, Reduction) and schedule.split != 1:
        share = Loop(ir.IndexType.get(), (), defaults.share_count(nest, schedule, site.target))
        nest, finish = _split(nest, share)

    def emit_whole_vectors() -> None:
        _emit(replace(plan, nest=nest), site, share)

    def emit_ragged() -> None:
        ragged = defaults.choose_for_ragged_rows(plan, site.target, overrides)
        _emit(replace(ragged, nest=nest) if share else ragged, site, share)

    whole = has_whole_vectors(plan) if may_be_ragged else True
    if whole is True:
        emit_whole_vectors()
    else:
        build.if_(whole, emit_whole_vectors, emit_ragged)

    if finish is not None:
        _launch_plan(defaults.choose(finish, site.target, _UNSPLIT), site, _UNSPLIT)
        for part in nest.targets[: len(nest.reductions)]:
            free(part.buffer)


def _split(nest: Nest, share: Loop) -> tuple[Nest, Nest]:
    """A nest that stores each block's part of every total, and one that finishes from those."""
    loops = (share, *nest.parallel)
    parts = {
        total: expr.element(allocate([loop.size for loop in loops], total.type), loops)
        for total in nest.reductions
    }
    per_step = [store for store in nest.stores if nest.spans_reduced(store.target)]
    per_result = tuple(store for store in nest.stores if store not in per_step)
    first = replace(
        nest, stores=(*(Store(part, total) for total, part in parts.items()), *per_step)
    )
    totals = {old: Reduce(old.type, (part, share), old.combiner) for old, part in parts.items()}
    second = replace(nest, reduced=(share,), stores=per_result)
    return first, second.rewritten(expr.substitution(totals))


def _emit(plan: Plan, site: Site, share: Loop | None) -> None:
    nest, schedule = plan.nest, plan.schedule
    if isinstance(schedule, Elementwise):
        emit_elementwise(nest, schedule, site)
    elif isinstance(schedule, Transpose):
        read, write = plan.vector_loops
        emit_transpose(nest, schedule, read, write, site)
    elif isinstance(schedule, Reduction):
        emit_reduction(nest, schedule, site, share)
    elif isinstance(schedule, Serial):
        emit_serial(nest, schedule, site)
