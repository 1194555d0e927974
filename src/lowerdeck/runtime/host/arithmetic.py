"""The scalar steps of a host plan. An integer is held as its signed value, and `i1` as a bool."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.host.plan import Step

Rule = Callable[..., Any]
"""Takes a step and the values of its operands, and returns its result."""


def _truncating_division(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _ceiling_division(a: int, b: int) -> int:
    return -(-a // b)


def _signed(step: Step, value: int) -> int:
    return -value if step.source == "i1" else value


def _unsigned(step: Step, value: int) -> int:
    return value if value >= 0 else value + (1 << get_element(step.source).bits)


def _integer(read: Callable[[Step, int], int], function: Callable[[int, int], int]) -> Rule:
    return lambda step, a, b: get_element(step.element).wrap(function(read(step, a), read(step, b)))


def _float(ufunc: str) -> Rule:
    def rule(step: Step, *operands: float) -> float:
        import numpy as np

        with np.errstate(all="ignore"):
            return float(getattr(np, ufunc)(*map(get_element(step.element).dtype.type, operands)))

    return rule


def _to_float(step: Step, value: float) -> float:
    import numpy as np

    with np.errstate(all="ignore"):
        return float(np.asarray(value).astype(get_element(step.element).dtype))


def _to_integer(step: Step, value: float) -> int:
    """The result for a NaN or an infinity is poison, so any will do."""
    return get_element(step.element).wrap(int(value)) if value - value == 0 else 0


def _compare_integers(step: Step, a: int, b: int) -> bool:
    read = _unsigned if step.text[0] == "u" else _signed
    return bool(getattr(operator, step.text[-2:])(read(step, a), read(step, b)))


def _compare_floats(step: Step, a: float, b: float) -> bool:
    if step.text in ("true", "false"):
        return step.text == "true"
    if a != a or b != b:
        return step.text[0] == "u"
    if step.text in ("ord", "uno"):
        return step.text == "ord"
    return bool(getattr(operator, step.text[1:])(a, b))


_SHIFT_MASK = 127  # A shift by the width or more is poison; this only keeps it cheap.

_SIGNED: dict[str, Callable[[int, int], int]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "andi": operator.and_,
    "ori": operator.or_,
    "xori": operator.xor,
    "divsi": _truncating_division,
    "ceildivsi": _ceiling_division,
    "floordivsi": operator.floordiv,
    "remsi": lambda a, b: a - b * _truncating_division(a, b),
    "minsi": min,
    "maxsi": max,
    "shrsi": lambda a, b: a >> (b & _SHIFT_MASK),
}
_UNSIGNED: dict[str, Callable[[int, int], int]] = {
    "divui": operator.floordiv,
    "ceildivui": _ceiling_division,
    "remui": operator.mod,
    "minui": min,
    "maxui": max,
    "shli": lambda a, b: a << (b & _SHIFT_MASK),
    "shrui": lambda a, b: a >> (b & _SHIFT_MASK),
}
_FLOATS = {
    "arith.addf": "add",
    "arith.subf": "subtract",
    "arith.mulf": "multiply",
    "arith.divf": "divide",
    "arith.negf": "negative",
    "math.absf": "abs",
    "math.ceil": "ceil",
    "math.floor": "floor",
    "math.sqrt": "sqrt",
}

RULES: dict[str, Rule] = {
    **{f"arith.{name}": _integer(_signed, function) for name, function in _SIGNED.items()},
    **{f"arith.{name}": _integer(_unsigned, function) for name, function in _UNSIGNED.items()},
    **{name: _float(ufunc) for name, ufunc in _FLOATS.items()},
    **dict.fromkeys(
        ("arith.extsi", "arith.trunci", "arith.index_cast"),
        lambda step, value: get_element(step.element).wrap(_signed(step, value)),
    ),
    **dict.fromkeys(
        ("arith.extui", "arith.index_castui"),
        lambda step, value: get_element(step.element).wrap(_unsigned(step, value)),
    ),
    **dict.fromkeys(("arith.extf", "arith.truncf"), _to_float),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), _to_integer),
    "arith.sitofp": lambda step, value: _to_float(step, _signed(step, value)),
    "arith.uitofp": lambda step, value: _to_float(step, _unsigned(step, value)),
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.select": lambda step, condition, if_true, if_false: if_true if condition else if_false,
    "affine.mod": _integer(_signed, operator.mod),
}
