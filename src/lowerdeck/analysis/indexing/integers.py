"""The form of each integer op's result, given the forms of its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from lowerdeck import ir
from lowerdeck.analysis.indexing.arithmetic import Arithmetic, signed_range
from lowerdeck.analysis.indexing.forms import Form
from lowerdeck.ir import build

Rule = Callable[[Arithmetic, ir.Operation, Sequence[Form], int], Form]
"""Takes the op, the forms of its operands and the bits of its result."""

_INTEGER_TYPES = (ir.IndexType, ir.IntegerType)


def is_integer(type_: ir.Type) -> bool:
    return isinstance(type_, _INTEGER_TYPES)


def _never_overflows(op: ir.Operation) -> bool:
    return "overflowFlags" in op.attributes and "nsw" in str(op.attributes["overflowFlags"])


def _ring(combine: Callable[[Form, Form], Form]) -> Rule:
    def rule(math: Arithmetic, op: ir.Operation, operands: Sequence[Form], bits: int) -> Form:
        result, limits = combine(*operands), signed_range(bits)
        if not result.fits(*limits) and _never_overflows(op):
            result = combine(*(math.signed(operand, bits) for operand in operands)).within(*limits)
        return math.bounded(result, bits)

    return rule


def _divide(
    part: int, signed: bool, math: Arithmetic, _: ir.Operation, operands: Sequence[Form], bits: int
) -> Form:
    if signed:
        dividend, divisor = (math.signed(operand, bits) for operand in operands)
        return math.truncating_divide(dividend, divisor, bits)[part]
    return math.floor_divide(*(math.unsigned(operand, bits) for operand in operands))[part]


def _rounded(
    up: bool, signed: bool, math: Arithmetic, _: ir.Operation, operands: Sequence[Form], bits: int
) -> Form:
    exact = math.signed if signed else math.unsigned
    dividend, divisor = (exact(operand, bits) for operand in operands)
    if divisor.low < 0:
        return math.unknown(bits)
    return (
        math.floor_divide(dividend - 1, divisor)[0] + 1
        if up
        else math.floor_divide(dividend, divisor)[0]
    )


def _shift_left(math: Arithmetic, _: ir.Operation, operands: Sequence[Form], bits: int) -> Form:
    shifted, amount = operands
    if amount.known is None or not 0 <= amount.known < bits:
        return math.unknown(bits, shifted.divisor)
    return math.bounded(shifted * (1 << amount.known), bits)


def _shift_right(
    signed: bool, math: Arithmetic, _: ir.Operation, operands: Sequence[Form], bits: int
) -> Form:
    shifted = (math.signed if signed else math.unsigned)(operands[0], bits)
    amount = operands[1].known
    if amount is None or not 0 <= amount < bits:
        return math.opaque(min(shifted.low, 0), max(shifted.high, 0))
    return math.floor_divide(shifted, Form.number(1 << amount))[0]


def _bitwise(
    name: str, math: Arithmetic, _: ir.Operation, operands: Sequence[Form], bits: int
) -> Form:
    return math.bitwise(name, operands[0], operands[1], bits)


def _extreme(
    least: bool, signed: bool, math: Arithmetic, _: ir.Operation, forms: Sequence[Form], bits: int
) -> Form:
    exact = math.signed if signed else math.unsigned
    return (math.minimum if least else math.maximum)(*(exact(form, bits) for form in forms))


def _cast(
    signed: bool, math: Arithmetic, op: ir.Operation, operands: Sequence[Form], bits: int
) -> Form:
    source_bits = ir.bit_width(op.operands[0].type)
    if bits <= source_bits:
        return operands[0]
    return (math.signed if signed else math.unsigned)(operands[0], source_bits)


def _compare(math: Arithmetic, op: ir.Operation, operands: Sequence[Form], _: int) -> Form:
    predicate, bits = build.predicate(op), ir.bit_width(op.operands[0].type)
    exact = math.unsigned if predicate[0] == "u" else math.signed
    left, right = (exact(operand, bits) for operand in operands)
    match predicate[-2:]:
        case "eq":
            return math.equal(left, right)
        case "ne":
            return math.equal(left, right) * -1 + 1
        case "lt":
            return math.less(left, right)
        case "le":
            return math.less(left, right + 1)
        case "gt":
            return math.less(right, left)
        case _:
            return math.less(right, left + 1)


def _affine_results(math: Arithmetic, op: ir.Operation, operands: Sequence[Form]) -> list[Form]:
    affine_map = ir.AffineMapAttr(op.attributes["map"]).value

    def evaluate(expression: ir.AffineExpr) -> Form:
        expression = expression.maybe_downcast()
        if isinstance(expression, ir.AffineConstantExpr):
            return Form.number(expression.value)
        if isinstance(expression, ir.AffineDimExpr):
            return operands[int(expression.position)]
        if isinstance(expression, ir.AffineSymbolExpr):
            return operands[int(affine_map.n_dims + expression.position)]
        left, right = evaluate(expression.lhs), evaluate(expression.rhs)
        if isinstance(expression, ir.AffineAddExpr):
            return math.bounded(left + right, 64)
        if isinstance(expression, ir.AffineMulExpr):
            return math.bounded(left * right, 64)
        left, right = math.signed(left, 64), math.signed(right, 64)
        if right.low < 0:
            return math.unknown(64)
        if isinstance(expression, ir.AffineCeilDivExpr):
            return math.floor_divide(left - 1, right)[0] + 1
        return math.floor_divide(left, right)[isinstance(expression, ir.AffineModExpr)]

    return [evaluate(result) for result in affine_map.results]


def _affine_extreme(
    least: bool, math: Arithmetic, op: ir.Operation, operands: Sequence[Form], bits: int
) -> Form:
    results = [math.signed(result, bits) for result in _affine_results(math, op, operands)]
    return reduce(math.minimum if least else math.maximum, results)


_SHARED_BY_ARITH_AND_INDEX: list[tuple[str, str, Rule]] = [
    ("addi", "add", _ring(Form.__add__)),
    ("subi", "sub", _ring(Form.__sub__)),
    ("muli", "mul", _ring(Form.__mul__)),
    ("divui", "divu", partial(_divide, 0, False)),
    ("divsi", "divs", partial(_divide, 0, True)),
    ("remui", "remu", partial(_divide, 1, False)),
    ("remsi", "rems", partial(_divide, 1, True)),
    ("ceildivui", "ceildivu", partial(_rounded, True, False)),
    ("ceildivsi", "ceildivs", partial(_rounded, True, True)),
    ("floordivsi", "floordivs", partial(_rounded, False, True)),
    ("shli", "shl", _shift_left),
    ("shrui", "shru", partial(_shift_right, False)),
    ("shrsi", "shrs", partial(_shift_right, True)),
    ("andi", "and", partial(_bitwise, "and")),
    ("ori", "or", partial(_bitwise, "or")),
    ("xori", "xor", partial(_bitwise, "xor")),
    ("minui", "minu", partial(_extreme, True, False)),
    ("minsi", "mins", partial(_extreme, True, True)),
    ("maxui", "maxu", partial(_extreme, False, False)),
    ("maxsi", "maxs", partial(_extreme, False, True)),
    ("index_cast", "casts", partial(_cast, True)),
    ("index_castui", "castu", partial(_cast, False)),
]

RULES: dict[str, Rule] = {
    **{f"arith.{name}": rule for name, _, rule in _SHARED_BY_ARITH_AND_INDEX},
    **{f"index.{name}": rule for _, name, rule in _SHARED_BY_ARITH_AND_INDEX},
    "arith.extsi": partial(_cast, True),
    "arith.extui": partial(_cast, False),
    "arith.trunci": partial(_cast, False),
    "arith.cmpi": _compare,
    "affine.apply": lambda math, op, operands, _: _affine_results(math, op, operands)[0],
    "affine.min": partial(_affine_extreme, True),
    "affine.max": partial(_affine_extreme, False),
}
"""For ops with one integer result, all of whose operands are integers."""
