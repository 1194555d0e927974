"""Floating-point arithmetic and conversions, rounded to nearest even."""

from __future__ import annotations

import operator
from collections.abc import Callable

import ml_dtypes
import numpy as np

from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rounding import convert, fma
from lowerdeck.simulator.rules import Compute, define, family, rule
from lowerdeck.simulator.values import Array, signed, wrap


def _extremum(choose: Compute, *, negative_zero_wins: bool) -> Compute:
    """NumPy leaves open which of two zeros it takes; GPUs order -0 below +0."""

    def extremum(a: Array, b: Array) -> Array:
        return np.where(a == b, np.where(np.signbit(a) == negative_zero_wins, a, b), choose(a, b))

    return extremum


BINARY: dict[str, Compute] = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmul": np.multiply,
    "fdiv": np.divide,
    "frem": np.fmod,
    "minimum": _extremum(np.minimum, negative_zero_wins=True),
    "maximum": _extremum(np.maximum, negative_zero_wins=False),
    # NumPy's fmin and fmax may return NaN for a signalling NaN.
    "minnum": _extremum(lambda a, b: np.where((a < b) | (b != b), a, b), negative_zero_wins=True),
    "maxnum": _extremum(lambda a, b: np.where((a > b) | (b != b), a, b), negative_zero_wins=False),
}
_ORDERED: tuple[Callable[[Array, Array], Array], ...] = (
    lambda a, b: (a < b) & (a > b),
    operator.eq,
    operator.gt,
    operator.ge,
    operator.lt,
    operator.le,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
)
_NEGATED = (6, 5, 4, 3, 2, 1, 7, 0)
"""For each unordered predicate, from `ueq` to `true`, the ordered one that is its negation."""

define("llvm.fneg", np.negative)
define("llvm.intr.fma", fma)
define("llvm.intr.fmuladd", fma)


@family(rf"llvm\.(intr\.)?({'|'.join(BINARY)})")
def _binary(op: Op) -> Compute:
    return BINARY[op.name.rpartition(".")[2]]


@rule("llvm.fcmp")
def _compare(op: Op) -> Compute:
    predicate = op.integer("predicate")
    if predicate < len(_ORDERED):
        return lambda a, b: _ORDERED[predicate](a, b).view(np.uint8)
    negation = _ORDERED[_NEGATED[predicate - len(_ORDERED)]]
    return lambda a, b: (~negation(a, b)).view(np.uint8)


@rule("llvm.fpext", "llvm.fptrunc", "llvm.uitofp")
def _convert(op: Op) -> Compute:
    dtype = op.result.dtype
    return lambda value: convert(value, dtype)


@rule("llvm.sitofp")
def _convert_signed(op: Op) -> Compute:
    source, dtype = op.operand(), op.result.dtype
    return lambda value: convert(signed(value, source), dtype)


@rule("llvm.fptosi", "llvm.fptoui")
def _to_integer(op: Op) -> Compute:
    """Out of range, LLVM gives poison. This saturates and gives 0 for NaN, as GPUs mostly do."""
    result = op.result
    bits = min(max(result.bits, 32), 64)
    limits = np.iinfo(f"{'int' if op.name.endswith('si') else 'uint'}{bits}")

    def to_integer(value: Array) -> Array:
        wide = np.maximum(np.nan_to_num(value.astype(np.float64)), limits.min)
        return wrap(np.where(wide >= limits.max, limits.max, wide.astype(limits.dtype)), result)

    return to_integer


@rule("llvm.intr.is.fpclass")
def _classify(op: Op) -> Compute:
    """Bits 0 and 1 ask for signalling and quiet NaNs, and 2 to 9 run from -inf to +inf."""
    classes, type_ = op.integer("bit"), op.operand()
    limits = ml_dtypes.finfo(type_.dtype)

    def classify(value: Array) -> Array:
        magnitude = np.abs(value.astype(np.float64))
        rank = (magnitude > 0) * 1 + (magnitude >= float(limits.tiny)) + np.isinf(magnitude)
        quiet = (value.view(f"u{value.itemsize}") >> limits.nmant - 1 & 1).astype(int)
        number = np.where(np.isnan(value), quiet, np.where(np.signbit(value), 5 - rank, 6 + rank))
        member: Array = (classes >> number & 1).astype(np.uint8)
        return member

    return classify
