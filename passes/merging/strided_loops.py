"""Finds the loops whose iterations the threads of a block may deal out among themselves anew."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.atomic_ordering import kind_of
from lowerdeck.analysis.indexing.accesses import Access
from lowerdeck.analysis.indexing.forms import Atom, Form, Monomial, power_of_two_in
from lowerdeck.analysis.indexing.ordering import COLLECTIVES, Fence, Ordering, Touch
from lowerdeck.analysis.indexing.shortfalls import close_step
from lowerdeck.analysis.indexing.values import LANE_QUERIES
from lowerdeck.analysis.lane_variance import (
    STRUCTURED,
    THREAD_AXES,
    enclosing_conditions,
    thread_axis,
)
from lowerdeck.ir.editing import is_defined_inside, is_inside
from lowerdeck.passes.merging.survey import Obstacle, Survey
from lowerdeck.passes.tuning.loops import has_small_bounds

_TIED_TO_A_THREAD = (*COLLECTIVES, *LANE_QUERIES, "gpu.thread_id", "gpu.global_id", *ALLOCATIONS)
_MAX_WIDTH = 8
_MAX_OPS = 512


class StridedLoop(NamedTuple):
    op: ir.Operation
    accesses: list[Access]
    """Those in global memory that neighbouring threads make side by side."""
    width: int
    """How many neighbouring threads' iterations one thread is to run."""
    needs_barriers: bool
    """Whether code outside the loop may touch what an iteration does."""


def strided_loops(survey: Survey, widest: int) -> Iterator[StridedLoop | Obstacle]:
    """For each innermost loop that starts at the thread's id, what can be done, or why nothing."""
    analysis, ordering = survey.analysis, Ordering(survey.analysis)
    for loop in survey.loops:
        start = analysis.loop_bounds(loop)[0] - analysis.launch.thread_id(0)
        if not _is_common_to_a_row(start, survey) or len(ir.find(loop, "scf.for", "scf.while")) > 1:
            continue
        inside = [a for a in survey.global_accesses if not a.is_atomic and is_inside(a.op, loop)]
        steps = {access: step for access in inside if (step := close_step(access, "thread_id", 0))}
        largest = max((power_of_two_in(step, widest) for step in steps.values()), default=widest)
        width = power_of_two_in(survey.block_multiple[0], min(widest // largest, _MAX_WIDTH))
        if width == 1 or width * len(ir.walk(loop)) > _MAX_OPS:
            continue
        is_exposed = _is_exposed(loop, survey, ordering)
        if reason := _obstacle(loop, survey, ordering, is_exposed):
            yield Obstacle(loop, reason)
        else:
            yield StridedLoop(loop, list(steps), width, is_exposed)


def _is_common_to_a_row(form: Form, survey: Survey) -> bool:
    """Whether threads that differ along x alone agree on `form`."""
    origins = (atom.origin for atom in form.atoms() if atom.origin is not None)
    has_id = any(atom.kind == "thread_id" and atom.subject[1] == 0 for atom in form.atoms())
    return not has_id and not survey.variance.of(*origins) & thread_axis(0)


def _obstacle(loop: ir.Operation, survey: Survey, ordering: Ordering, exposed: bool) -> str | None:
    if loop.results:
        return "each thread's iterations build on each other"
    body = ir.walk(loop)[1:]
    captured = [v for op in body for v in op.operands if not is_defined_inside(v, loop)]
    is_tied = survey.variance.of(*captured, *list(loop.operands)[1:]) & thread_axis(0)
    if is_tied or any(op.name in _TIED_TO_A_THREAD for op in body):
        return "an iteration depends on which thread runs it"
    diverging = THREAD_AXES if exposed else thread_axis(0)
    if survey.variance.of(*enclosing_conditions(loop)) & diverging:
        return "not all threads may reach it"
    if not has_small_bounds(loop, survey.analysis):
        return "its bounds may be too large to count with"
    effects = ordering.effects(loop)
    pairs = ((a, b) for a in effects.touches if a.writes for b in effects.touches)
    related = (pair for pair in pairs if ordering.may_share_buffer(*(t.memref for t in pair)))
    if effects.fence == Fence.UNKNOWN or not all(_commute(*pair, loop) for pair in related):
        return "one iteration may depend on another"
    return None


def _commute(first: Touch, second: Touch, loop: ir.Operation) -> bool:
    """Whether the order of `first` and `second` in different iterations is of no account."""
    a, b = first.access, second.access
    if a is None or b is None:
        return False
    if a.is_atomic or b.is_atomic:
        is_blind = not (a.op.results and ir.users(a.op.result))
        is_alike = a.is_atomic and b.is_atomic and kind_of(a.op) == kind_of(b.op)
        return is_alike and is_blind and kind_of(a.op) not in (None, "assign")
    counter = a.analysis.form(ir.body(loop).arguments[0])
    is_one_place = a.address.distance_from(b.address) == 0 and a.bytes == b.bytes
    return is_one_place and _follows(a.address, counter, a.bytes, loop)


def _follows(address: Form, counter: Form, least: int, loop: ir.Operation) -> bool:
    """Whether `address` moves by at least `least` for each unit that the loop's `counter` does."""
    moving, own = _moving_terms(address, loop), _moving_terms(counter, loop)
    if not moving or not own:
        return False
    monomial, coefficient = next(iter(moving.items()))
    if len(moving) == len(monomial) == 1 and monomial[0].kind == "wrap":
        # A narrow index wraps, but comes to no place twice in a loop that is short enough.
        unwrapped, _, bits = monomial[0].operands
        is_short = counter.high - counter.low < 1 << bits.constant
        return coefficient >= least and is_short and _moving_terms(unwrapped, loop) == own
    factor = coefficient // own[monomial] if monomial in own else 0
    return factor >= least and moving == {key: factor * count for key, count in own.items()}


def _moving_terms(form: Form, loop: ir.Operation) -> dict[Monomial, int]:
    def moves(atom: Atom) -> bool:
        return atom.origin is not None and is_defined_inside(atom.origin, loop)

    return {monomial: count for monomial, count in form.terms.items() if any(map(moves, monomial))}


def _is_exposed(loop: ir.Operation, survey: Survey, ordering: Ordering) -> bool:
    """Whether the rest of the kernel, or another run of `loop`, may touch what `loop` does."""
    repeats = ir.ancestor(loop, "scf.for", "scf.while") is not None
    leaves = (op for op in survey.ops if op.name not in STRUCTURED)
    others = [ordering.effects(op) for op in leaves if repeats or not is_inside(op, loop)]
    return any(effects.fence == Fence.UNKNOWN for effects in others) or any(
        ordering.conflicts(Touch(touch.memref, touch.writes), effects.touches)
        for touch in ordering.effects(loop).touches
        for effects in others
    )
