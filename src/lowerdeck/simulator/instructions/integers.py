"""Integer arithmetic. Where LLVM gives poison, these give some value and no error."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, define, family, rule
from lowerdeck.simulator.types import Numeric, integer
from lowerdeck.simulator.values import Array, from_bytes, signed, to_bytes, wrap


def _divide(a: Array, b: Array) -> Array:
    """Rounds towards zero."""
    b = np.where(b == 0, 1, b).astype(b.dtype)
    quotient: Array = a // b
    quotient += (quotient < 0) & (quotient * b != a)
    return quotient


UNSIGNED: dict[str, Compute] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "lshr": np.right_shift,
    "udiv": np.floor_divide,
    "urem": np.remainder,
    "umin": np.minimum,
    "umax": np.maximum,
}
SIGNED: dict[str, Compute] = {
    "ashr": np.right_shift,
    "sdiv": _divide,
    "srem": lambda a, b: a - _divide(a, b) * b,
    "smin": np.minimum,
    "smax": np.maximum,
    "abs": np.abs,
}
_PREDICATES = (
    *(operator.eq, operator.ne),
    *(operator.lt, operator.le, operator.gt, operator.ge) * 2,
)
_SIGNED_PREDICATES = range(2, 6)


def arithmetic(name: str, type_: Numeric) -> Compute:
    """The operation of `UNSIGNED` or `SIGNED` so named, on values of `type_`."""
    if name in SIGNED:
        return lambda *values: wrap(SIGNED[name](*(signed(v, type_) for v in values)), type_)
    function = UNSIGNED[name]
    return function if type_.fills_dtype else lambda a, b: wrap(function(a, b), type_)


@family(rf"llvm\.(intr\.)?({'|'.join(UNSIGNED | SIGNED)})")
def _arithmetic(op: Op) -> Compute:
    return arithmetic(op.name.rpartition(".")[2], op.result)


@rule("llvm.icmp")
def _compare(op: Op) -> Compute:
    predicate, type_ = op.integer("predicate"), op.operand()
    compare: Callable[[Array, Array], Array] = _PREDICATES[predicate]
    if predicate in _SIGNED_PREDICATES:
        return lambda a, b: compare(signed(a, type_), signed(b, type_)).view(np.uint8)
    return lambda a, b: compare(a, b).view(np.uint8)


@rule("llvm.trunc", "llvm.zext", "llvm.ptrtoint", "llvm.ptrtoaddr", "llvm.inttoptr")
def _resize(op: Op) -> Compute:
    result = op.result
    return lambda value: wrap(value, result)


@rule("llvm.sext")
def _sign_extend(op: Op) -> Compute:
    source, result = op.operand(), op.result
    return lambda value: wrap(signed(value, source), result)


@family(r"llvm\.intr\.[su](add|sub|mul)\.(with\.overflow|sat)")
def _overflowing(op: Op) -> Compute:
    name = op.name.split(".")[2]
    type_, is_signed, function = op.operand(), name[0] == "s", UNSIGNED[name[1:]]
    lowest = -(1 << type_.bits - 1) if is_signed else 0
    highest = lowest + (1 << type_.bits) - 1
    wide = np.dtype(np.int64 if type_.bits < 32 else object)

    def compute(*values: Array) -> Array | tuple[Array, Array]:
        exact = function(*((signed(v, type_) if is_signed else v).astype(wide) for v in values))
        clamped = np.clip(exact, lowest, highest)
        if op.name.endswith("sat"):
            return wrap(clamped, type_)
        return wrap(exact, type_), (clamped != exact).view(np.uint8)

    return compute


def _leading_zeros(value: Array, bits: int) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        value = value | value >> shift
    return bits - np.bitwise_count(value)


_BIT_COUNTS: dict[str, Callable[[Array, int], Array]] = {
    "llvm.intr.ctpop": lambda value, _: np.bitwise_count(value),
    "llvm.intr.ctlz": _leading_zeros,
    "llvm.intr.cttz": lambda value, bits: np.minimum(np.bitwise_count(~value & (value - 1)), bits),
}


@rule(*_BIT_COUNTS)
def _count_bits(op: Op) -> Compute:
    count, type_ = _BIT_COUNTS[op.name], op.result
    return lambda value: wrap(count(value, type_.bits), type_)


@rule("llvm.intr.bitreverse", "llvm.intr.bswap")
def _reverse(op: Op) -> Compute:
    element, unit = op.result.element, 8 if op.name.endswith("bswap") else 1
    units = integer(unit, element.bits // unit)

    def reverse(value: Array) -> Array:
        parts = from_bytes(to_bytes(value.ravel(), element), units)
        flat: Array = from_bytes(to_bytes(parts[:, ::-1], units), element)
        return flat.reshape(value.shape)

    return reverse


@rule("llvm.intr.fshl", "llvm.intr.fshr")
def _funnel_shift(op: Op) -> Compute:
    type_ = op.result

    def shift(high: Array, low: Array, amount: Array) -> Array:
        amount = amount % type_.bits
        left = amount if op.name.endswith("l") else type_.bits - amount
        return wrap(high << left | low >> type_.bits - left, type_)

    return shift


define("llvm.intr.ptrmask", np.bitwise_and)
