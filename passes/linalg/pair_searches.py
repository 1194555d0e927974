"""Rewrites a reduction that keeps the better of two (value, position) pairs, as JAX's argmax does.

Front ends spell it in many ways. A body that only compares and chooses does the same for all
numbers in the same order, so trying it on a few tells what it computes.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lowerdeck import ir
from lowerdeck.passes.linalg import combiners, expr
from lowerdeck.passes.linalg.expr import Apply, Compare, Element, Expr, Loop, apply, compare, select
from lowerdeck.passes.linalg.nest import Store

_LOGIC: dict[str, Callable[..., Any]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.select": lambda condition, if_true, if_false: if_true if condition else if_false,
}
_EXTREMES = {"arith.minsi": min, "arith.maxsi": max}
_POSITIONS = 2, 3
"""Apart from the values that are tried, so that a body which mixes the two fails."""


def as_pair_search(stores: Sequence[Store], loops: Sequence[Loop]) -> list[Store] | None:
    """The final values of two accumulating `stores`, if the lowest position wins each tie."""
    holders = [store.target for store in stores]
    rivals = {holder: _rival(holder, stores) for holder in holders}
    if len(stores) != 2 or not all(combiners.can_combine(holder.type) for holder in holders):
        return None
    for ranked, placed in itertools.permutations(stores):
        value, position = rivals[ranked.target], rivals[placed.target]
        if value is None or position is None or value == position or _is_float(position):
            continue
        for best in (max, min):
            if _keeps(best, ranked, placed, value, position):
                winner = _winner(best.__name__, value, position, loops)
                finals = expr.rewrite([s.value for s in stores], expr.substitution(winner))
                return list(map(Store, holders, finals))
    return None


def _winner(best: str, value: Expr, position: Expr, loops: Sequence[Loop]) -> dict[Expr, Expr]:
    """The pair that beats those of all steps. One step of the body then meets the initial pair."""
    is_peak: Expr
    if _is_float(value):
        peak = combiners.reduce(f"{best}imumf", value, loops)
        is_peak = apply("arith.ori", compare("oeq", value, peak), compare("uno", value, value))
    else:
        peak = combiners.reduce(f"{best}si", value, loops)
        is_peak = compare("eq", value, peak)
    nowhere = expr.number(combiners.neutral("minsi", position.type), position.type)
    first = combiners.reduce("minsi", select(is_peak, position, nowhere), loops)
    return {value: peak, position: first}


def _rival(holder: Element, stores: Sequence[Store]) -> Expr | None:
    """The one thing that `holder` is compared with, if that reads no accumulator."""
    nodes = expr.postorder(store.value for store in stores)
    contests = [n for n in nodes if isinstance(n, Compare) or expr.is_op(n, *_EXTREMES)]
    rivals = {side for n in contests if holder in n.operands for side in n.operands} - {holder}
    if len(rivals) != 1:
        return None
    [rival] = rivals
    return None if combiners.reads_any(rival, [store.target for store in stores]) else rival


def _keeps(
    best: Callable[[float, float], float], ranked: Store, placed: Store, value: Expr, position: Expr
) -> bool:
    """Whether a step keeps the `best` value, or a NaN. Of two NaNs it may keep either."""
    sides = {ranked.target, value}, {placed.target, position}
    numbers = (0, 1, math.nan) if _is_float(value) else (0, 1)
    pairs = list(itertools.product(numbers, _POSITIONS))
    for old, new in itertools.product(pairs, repeat=2):
        known: dict[Expr, Any] = dict(
            zip((ranked.target, placed.target, value, position), old + new, strict=True)
        )
        for node in expr.postorder([ranked.value, placed.value], skip=set(known)):
            if (result := _evaluate(node, [known[o] for o in node.operands], sides)) is None:
                return False
            known[node] = result
        peak = best(old[0], new[0])
        allowed = [pair for pair in (old, new) if math.isnan(pair[0])]
        allowed = allowed or [min(pair for pair in (old, new) if pair[0] == peak)]
        if (known[ranked.value], known[placed.value]) not in allowed:
            return False
    return True


def _evaluate(node: Expr, operands: Sequence[Any], sides: Sequence[set[Expr]]) -> Any:
    """None where the result could depend on more than the order within each of `sides`."""
    if isinstance(node, Apply) and node.name in _LOGIC:
        is_logic = all(type(operand) is bool for operand in operands)
        return _LOGIC[node.name](*operands) if is_logic or node.name == "arith.select" else None
    if not any(side.issuperset(node.operands) for side in sides):
        return None
    if isinstance(node, Apply) and node.name in _EXTREMES:
        return _EXTREMES[node.name](operands)
    if not isinstance(node, Compare) or node.predicate in ("true", "false"):
        return None
    is_unsigned_or_unordered = node.predicate.startswith("u")
    if is_unsigned_or_unordered and not _is_float(node.operands[0]):
        return None
    if any(map(math.isnan, operands)):
        return is_unsigned_or_unordered
    if node.predicate in ("ord", "uno"):
        return node.predicate == "ord"
    return getattr(operator, node.predicate[-2:])(*operands)


def _is_float(value: Expr) -> bool:
    return isinstance(value.type, ir.FloatType)
