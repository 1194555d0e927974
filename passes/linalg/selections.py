"""Rewrites a search for the best element, such as argmax, as reductions that run in any order.

The search keeps a best value, and takes each other result from the step that last beat it. So
it is enough to find the best value, and the first (or last) step that has it. A NaN beats nothing.
Where one becomes the best value all the same, the result is that of visiting the NaNs last.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.passes.codegen.index import product
from lowerdeck.passes.linalg import combiners, expr
from lowerdeck.passes.linalg.expr import Compare, Element, Expr, Loop, apply, compare, select
from lowerdeck.passes.linalg.nest import Store

_STEPS_IN_KEY = 2**32

_BEST_OF = {
    "og": ("maxnumf", "maximumf"), "ol": ("minnumf", "minimumf"),
    "sg": ("maxsi",), "sl": ("minsi",), "ug": ("maxui",), "ul": ("minui",),
}  # fmt: skip
"""By the start of a predicate, the combiners that agree with it. The first skips NaN as it does."""


@dataclass(frozen=True)
class _Contest:
    """`predicate(candidate, holder)`, which is what `comparison` says."""

    comparison: Compare
    predicate: str
    candidate: Expr
    holder: Element

    @property
    def ties_win(self) -> bool:
        return self.predicate.endswith("e")


def as_selection(stores: Sequence[Store], loops: Sequence[Loop]) -> list[Store] | None:
    """The final values of accumulating `stores` over `loops`, if together they are a search."""
    accumulators = [store.target for store in stores]
    contest = _find_contest(stores)
    if contest is None or combiners.reads_any(contest.candidate, accumulators):
        return None
    candidate, holder = contest.candidate, contest.holder
    best_of = _BEST_OF[contest.predicate[:2]]
    kept = stores[accumulators.index(holder)].value
    by_combiner = expr.is_op(kept, *(f"arith.{name}" for name in best_of))
    # `maxnumf` would replace a NaN at the start, which no comparison beats.
    by_combiner &= not expr.is_op(kept, "arith.maxnumf", "arith.minnumf")
    by_combiner &= set(kept.operands) == {candidate, holder}
    if not by_combiner and _taken(kept, holder, contest) != candidate:
        return None

    best = combiners.reduce(best_of[0], candidate, loops)
    steps = product(loop.size for loop in loops)
    fits_a_key = ir.bit_width(candidate.type) <= 32 and 0 < (steps.static or 0) < _STEPS_IN_KEY
    winner = _by_key(contest, loops) if fits_a_key else _by_second_pass(contest, best, loops)
    found = compare("ult", winner, apply("arith.index_cast", expr.extent(steps), type_=winner.type))
    won = apply("arith.andi", compare(contest.predicate, best, holder), found)
    at_winner = expr.substitution(_counters_at(winner, loops))

    results = []
    for store in stores:
        value: Expr | None
        if store.target != holder:
            taken = _taken(store.value, store.target, contest)
            if taken is None or expr.find([taken], Element):
                return None
            value = select(won, expr.rewrite([taken], at_winner)[0], store.target)
        elif by_combiner:
            value = combiners.as_reduction(kept, holder, accumulators, loops)
        else:
            value = select(compare(contest.predicate, best, holder), best, holder)
        if value is None:
            return None
        results.append(Store(store.target, value))
    return results


def _step_number(loops: Sequence[Loop]) -> Expr:
    """As an i64, in the order in which the loops would run."""
    number: Expr = loops[0]
    for loop in loops[1:]:
        number = apply("arith.addi", apply("arith.muli", number, expr.extent(loop.size)), loop)
    return apply("arith.index_cast", number, type_=ir.IntegerType.get_signless(64))


def _counters_at(step: Expr, loops: Sequence[Loop]) -> dict[Loop, Expr]:
    """The inverse of `_step_number`."""
    rest = apply("arith.index_cast", step, type_=loops[0].type)
    counters: dict[Loop, Expr] = {}
    for loop in reversed(loops[1:]):
        size = expr.extent(loop.size.max(1))
        counters[loop], rest = apply("arith.remui", rest, size), apply("arith.divui", rest, size)
    return counters | {loops[0]: rest}


def _by_key(contest: _Contest, loops: Sequence[Loop]) -> Expr:
    """The winning step in one pass, from an i64 that has the value's rank above the step."""
    i32, i64 = map(ir.IntegerType.get_signless, (32, 64))
    value = combiners.widened(contest.candidate)
    rank: Expr
    if isinstance(value.type, ir.FloatType):
        # Adding zero makes the two zeros equal. Negative floats order the other way.
        bits = apply("arith.bitcast", _with("addf", value, 0.0), type_=i32)
        flipped = apply("arith.xori", bits, _with("shrui", _with("shrsi", bits, 31), 1))
        rank = apply("arith.extsi", flipped, type_=i64)
    elif contest.predicate.startswith("s"):
        rank = apply("arith.extsi", value, type_=i64)
    else:
        rank = _with("subi", apply("arith.extui", value, type_=i64), 2**31)
    if "l" in contest.predicate:
        rank = _with("xori", rank, -1)

    tie_break = 0 if contest.ties_win else _STEPS_IN_KEY - 1
    step = _with("xori", _step_number(loops), tie_break)
    key: Expr = apply("arith.ori", _with("muli", rank, _STEPS_IN_KEY), step)
    if isinstance(value.type, ir.FloatType):
        key = select(compare("uno", value, value), expr.number(-(2**63), i64), key)
    best_key = combiners.reduce("maxsi", key, loops)
    return _with("xori", _with("andi", best_key, _STEPS_IN_KEY - 1), tie_break)


def _by_second_pass(contest: _Contest, best: Expr, loops: Sequence[Loop]) -> Expr:
    """The winning step, or a number that is no step."""
    i64 = ir.IntegerType.get_signless(64)
    is_best = compare(
        "oeq" if isinstance(best.type, ir.FloatType) else "eq", contest.candidate, best
    )
    step = select(is_best, _step_number(loops), expr.number(-1, i64))
    return combiners.reduce("maxsi" if contest.ties_win else "minui", step, loops)


def _with(name: str, value: Expr, number: int | float) -> Expr:
    return apply(f"arith.{name}", value, expr.number(number, value.type))


def _find_contest(stores: Sequence[Store]) -> _Contest | None:
    accumulators = [store.target for store in stores]
    choices = (store.value for store in stores if expr.is_op(store.value, "arith.select"))
    comparison = next((choice.operands[0] for choice in choices), None)
    if not isinstance(comparison, Compare):
        return None
    predicate = comparison.predicate
    candidate, holder = comparison.operands
    if candidate in accumulators:
        candidate, holder = holder, candidate
        predicate = predicate.translate(str.maketrans("gl", "lg"))
    is_unordered = isinstance(holder.type, ir.FloatType) and predicate.startswith("u")
    if predicate[:2] not in _BEST_OF or is_unordered or not combiners.can_combine(holder.type):
        return None
    if not isinstance(holder, Element) or holder not in accumulators:
        return None
    return _Contest(comparison, predicate, candidate, holder)


def _taken(value: Expr, accumulator: Element, contest: _Contest) -> Expr | None:
    """What replaces `accumulator` when the candidate wins, if it stays otherwise."""
    if not expr.is_op(value, "arith.select"):
        return None
    condition, taken, otherwise = value.operands
    return taken if condition is contest.comparison and otherwise == accumulator else None
