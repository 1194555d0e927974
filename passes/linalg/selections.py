"""Rewrites a search for the best element, such as argmax, as reductions that run in any order.

The search keeps a best value, and takes each other result from the step that last beat it. So
it is enough to find the best value, and then the first (or last) step that has it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.passes.linalg import combiners, expr
from lowerdeck.passes.linalg.expr import Compare, Element, Expr, Loop, apply, compare, select
from lowerdeck.passes.linalg.nest import Store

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


def as_selection(stores: Sequence[Store], loop: Loop) -> list[Store] | None:
    """The final values of accumulating `stores` over `loop`, if together they are a search."""
    accumulators = [store.target for store in stores]
    contest = _find_contest(stores)
    if contest is None or combiners.reads_any(contest.candidate, accumulators):
        return None
    candidate, holder = contest.candidate, contest.holder
    best_of = _BEST_OF[contest.predicate[:2]]
    kept = stores[accumulators.index(holder)].value
    by_combiner = expr.is_op(kept, *(f"arith.{name}" for name in best_of))
    by_combiner &= set(kept.operands) == {candidate, holder}
    if not by_combiner and _taken(kept, holder, contest) != candidate:
        return None
    if expr.is_op(kept, "arith.maxnumf", "arith.minnumf"):
        return None  # It would replace a NaN at the start, which no comparison beats.

    i64 = ir.IntegerType.get_signless(64)
    step, end = apply("arith.index_cast", loop, type_=i64), expr.number(2**63 - 1, i64)
    if expr.is_op(kept, "arith.maximumf", "arith.minimumf"):  # Nothing beats the first NaN.
        is_nan = compare("uno", candidate, candidate)
        first_nan = combiners.reduce("minsi", select(is_nan, step, end), [loop])
        nan = expr.number(float("nan"), candidate.type)
        candidate = select(compare("slt", step, first_nan), candidate, nan)
    best = combiners.reduce(best_of[0], candidate, [loop])
    is_best = compare("oeq" if isinstance(best.type, ir.FloatType) else "eq", candidate, best)
    ties_win = contest.predicate.endswith("e")
    pick, none = ("maxsi", expr.number(-1, i64)) if ties_win else ("minsi", end)
    winner = combiners.reduce(pick, select(is_best, step, none), [loop])
    won = apply("arith.andi", compare(contest.predicate, best, holder), compare("ne", winner, none))
    at_winner = expr.substitution({loop: apply("arith.index_cast", winner, type_=loop.type)})

    results = []
    for store in stores:
        value: Expr | None
        if store.target != holder:
            taken = _taken(store.value, store.target, contest)
            if taken is None or expr.find([taken], Element):
                return None
            value = select(won, expr.rewrite([taken], at_winner)[0], store.target)
        elif by_combiner:
            value = combiners.as_reduction(kept, holder, accumulators, [loop])
        else:
            value = select(compare(contest.predicate, best, holder), best, holder)
        if value is None:
            return None
        results.append(Store(store.target, value))
    return results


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
