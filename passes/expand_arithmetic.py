"""Rewrites the arithmetic that the conversion has no rule for in terms of what it has."""

from __future__ import annotations

from collections.abc import Mapping

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization.elementwise import (
    convert,
    element_bits,
    flatten,
    from_bits,
    resize,
    shaped_like,
    to_bits,
    to_float,
)
from lowerdeck.passes.legalization.rules import (
    Replacement,
    Rule,
    apply_rules,
    device_code,
    enum_case,
)

_INDEX_OPS = {
    "add": "addi", "sub": "subi", "mul": "muli", "divs": "divsi", "divu": "divui",
    "ceildivs": "ceildivsi", "ceildivu": "ceildivui", "floordivs": "floordivsi", "rems": "remsi",
    "remu": "remui", "maxs": "maxsi", "maxu": "maxui", "mins": "minsi", "minu": "minui",
    "shl": "shli", "shrs": "shrsi", "shru": "shrui", "and": "andi", "or": "ori", "xor": "xori",
    "casts": "index_cast", "castu": "index_castui",
}  # fmt: skip

_FLAT_INTEGERS_ONLY = (
    "arith.addui_extended", "arith.mulsi_extended", "arith.mului_extended", "math.ctlz",
    "math.cttz",
)  # fmt: skip

_ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")


class ExpandArithmetic(Pass):
    """Expands complex and index ops, integer powers, scaled conversions and directed rounding."""

    name = "expand-arithmetic"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            names = ir.op_names(code)
            if names & _RULES.keys():
                apply_rules(code, _RULES)
            if any(name.startswith("complex.") for name in names):
                ir.run_native(code, "convert-complex-to-standard")


def _index_op(op: ir.Operation) -> Replacement:
    name = _INDEX_OPS[op.name.removeprefix("index.")]
    return build.value(f"arith.{name}", list(op.operands), op.result.type)


def _index_constant(op: ir.Operation) -> Replacement:
    return build.constant(ir.attribute(op, "value"), op.result.type)


def _integer_power(op: ir.Operation) -> Replacement:
    """Squares and multiplies. A negative power is the reciprocal, rounded toward zero."""
    base, exponent = op.operands

    def step(_: ir.Value, product: ir.Value, square: ir.Value, rest: ir.Value) -> list[ir.Value]:
        is_odd = build.compare("ne", build.arith("andi", rest, 1), 0)
        return [
            build.select(is_odd, build.arith("muli", product, square), product),
            build.arith("muli", square, square),
            build.arith("shrui", rest, 1),
        ]

    start = [build.constant(1, base.type), base, exponent]
    power = build.for_(0, element_bits(base), 1, step, start)[0]
    is_unit = build.arith("ori", build.compare("eq", base, 1), build.compare("eq", base, -1))
    is_whole = build.arith("ori", is_unit, build.compare("sge", exponent, 0))
    return build.select(is_whole, power, 0)


def _on_flat_integers(op: ir.Operation) -> Replacement:
    operands = [to_bits(flatten(operand)) for operand in op.operands]
    if operands[0] == op.operands[0]:
        return None
    shape = operands[0].type
    types = [build.like(shape, build.int_type(element_bits(result))) for result in op.results]
    flat = build.op(op.name, operands, types).results
    return [
        shaped_like(from_bits(bits, ir.element_type(result.type)), result.type)
        for bits, result in zip(flat, op.results, strict=True)
    ]


def _complex_bitcast(op: ir.Operation) -> Replacement:
    [source], type_ = op.operands, op.result.type
    width = ir.bit_width(type_)
    if isinstance(source.type, ir.ComplexType):
        real, imaginary = (
            resize(
                to_bits(build.value(f"complex.{part}", [source], source.type.element_type)), width
            )
            for part in ("re", "im")
        )
        bits = build.arith("ori", real, build.arith("shli", imaginary, width // 2))
    else:
        bits = to_bits(source)
    if not isinstance(type_, ir.ComplexType):
        return from_bits(bits, type_)
    halves = bits, build.arith("shrui", bits, width // 2)
    parts = [from_bits(resize(half, width // 2), type_.element_type) for half in halves]
    return build.value("complex.create", parts, type_)


def _directed_truncation(op: ir.Operation) -> Replacement:
    """Rounds to nearest even, then steps to the neighbour if the mode wants that one."""
    if "roundingmode" not in op.attributes:
        return None
    mode, [exact] = _ROUNDING_MODES[ir.attribute(op, "roundingmode")], op.operands
    wide, narrow = ir.element_type(exact.type), ir.element_type(op.result.type)
    nearest = convert("truncf", exact, narrow)
    if mode == "to_nearest_even":
        return nearest
    if narrow.width < 16:
        raise ir.error(op, f"conversions to {narrow} round to nearest even, and in no other way")

    def magnitude(number: ir.Value) -> ir.Value:
        return build.value("math.absf", [convert("extf", number, wide)], exact.type)

    # A float's bits count its magnitude in steps of one neighbour.
    bits, wanted = to_bits(nearest), magnitude(exact)
    is_above = build.compare("ogt", magnitude(nearest), wanted)
    inner_bits = build.select(is_above, build.arith("subi", bits, 1), bits)
    inner, outer = (
        from_bits(inner_bits, narrow),
        from_bits(build.arith("addi", inner_bits, 1), narrow),
    )
    if mode == "toward_zero":
        return inner
    below = build.arith("subf", wanted, magnitude(inner))
    if mode == "to_nearest_away":
        is_tie = build.compare("oeq", below, build.arith("subf", magnitude(outer), wanted))
        return build.select(is_tie, outer, nearest)
    is_outward = build.compare("ogt" if mode == "upward" else "olt", exact, 0.0)
    return build.select(
        build.arith("andi", is_outward, build.compare("ogt", below, 0.0)), outer, inner
    )


def _scale(op: ir.Operation) -> ir.Value:
    """Only the exponent of a scale counts."""
    f32, scale = ir.F32Type.get(), op.operands[1]
    wide = scale if element_bits(scale) >= 32 else to_float(scale, f32)
    return to_float(to_float(wide, ir.Float8E8M0FNUType.get()), f32)


def _scaled_conversion(op: ir.Operation) -> Replacement:
    source, result = op.operands[0], ir.element_type(op.result.type)
    working = ir.F64Type.get() if 64 in (element_bits(source), result.width) else ir.F32Type.get()
    arithmetic = "mulf" if op.name == "arith.scaling_extf" else "divf"
    scaled = build.arith(arithmetic, to_float(source, working), to_float(_scale(op), working))
    return to_float(scaled, result)


_RULES: Mapping[str, Rule] = {
    **{f"index.{name}": _index_op for name in _INDEX_OPS},
    "index.constant": _index_constant,
    "index.bool.constant": _index_constant,
    "index.sizeof": lambda op: build.constant(ir.bit_width(op.result.type)),
    "index.cmp": lambda op: build.compare(enum_case(op, "pred"), *op.operands),
    **dict.fromkeys(_FLAT_INTEGERS_ONLY, _on_flat_integers),
    "complex.bitcast": _complex_bitcast,
    "math.ipowi": _integer_power,
    "arith.truncf": _directed_truncation,
    "arith.scaling_extf": _scaled_conversion,
    "arith.scaling_truncf": _scaled_conversion,
}
