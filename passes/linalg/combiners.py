"""The ops by which a reduction may combine its terms in any order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from lowerdeck import ir
from lowerdeck.passes.linalg import expr
from lowerdeck.passes.linalg.expr import Apply, Element, Expr, Loop, Reduce

_NEUTRAL: dict[str, Callable[[int], int | float]] = {
    "addf": lambda bits: -0.0,
    "mulf": lambda bits: 1.0,
    "maximumf": lambda bits: -math.inf,
    "minimumf": lambda bits: math.inf,
    "maxnumf": lambda bits: math.nan,
    "minnumf": lambda bits: math.nan,
    "addi": lambda bits: 0,
    "muli": lambda bits: 1,
    "andi": lambda bits: -1,
    "ori": lambda bits: 0,
    "xori": lambda bits: 0,
    "maxui": lambda bits: 0,
    "minui": lambda bits: -1,
    "maxsi": lambda bits: -(1 << (bits - 1)),
    "minsi": lambda bits: (1 << (bits - 1)) - 1,
}


def neutral(combiner: str, type_: ir.Type) -> int | float:
    return _NEUTRAL[combiner](ir.bit_width(type_))


def is_half(type_: ir.Type) -> bool:
    return isinstance(type_, ir.F16Type | ir.BF16Type)


def widened(value: Expr) -> Expr:
    """`value` as an f32 if it is a 16-bit float, in which long sums lose all their digits."""
    if not is_half(value.type):
        return value
    return expr.apply("arith.extf", value, type_=ir.F32Type.get())


def narrowed(value: Expr, type_: ir.Type) -> Expr:
    """The inverse of `widened`."""
    return value if value.type == type_ else expr.apply("arith.truncf", value, type_=type_)


def reduce(combiner: str, term: Expr, loops: Sequence[Loop]) -> Expr:
    return Reduce(term.type, (term, *loops), combiner) if loops else term


def as_reduction(
    step: Expr, accumulator: Element, accumulators: Sequence[Element], loops: Sequence[Loop]
) -> Expr | None:
    """The final value of `accumulator = step` over `loops`, if the order does not matter."""
    if expr.is_op(step, "math.fma"):
        *factors, addend = step.operands
        step = expr.apply("arith.addf", expr.apply("arith.mulf", *factors), addend)
    if not isinstance(step, Apply) or accumulator not in step.operands:
        return None
    combiner = step.name.removeprefix("arith.")
    if combiner not in _NEUTRAL or not can_combine(step.type):
        return None
    term = step.operands[1 - step.operands.index(accumulator)]
    if reads_any(term, accumulators):
        return None

    if expr.is_op(term, "arith.mulf") and combiner == "addf" and is_half(term.type):
        term = expr.apply("arith.mulf", *map(widened, term.operands))
    total = reduce(combiner, widened(term), loops)
    return narrowed(expr.apply(step.name, widened(accumulator), total), step.type)


def reads_any(value: Expr, elements: Sequence[Element]) -> bool:
    return any(load in elements for load in expr.find([value], Element))


def can_combine(type_: ir.Type) -> bool:
    """Whether `type_` has every neutral element."""
    return is_half(type_) or isinstance(type_, ir.IntegerType | ir.F32Type | ir.F64Type)
