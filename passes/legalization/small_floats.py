"""Exact conversions between f32 and the formats of eight bits or fewer."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.capabilities import converts_in_hardware
from lowerdeck.passes.legalization.elementwise import (
    convert,
    element_bits,
    flatten,
    from_bits,
    resize,
    shaped_like,
    to_bits,
)
from lowerdeck.passes.legalization.vendors import Vendor

_F32_MANTISSA = 23
_F32_INFINITY = 0x7F800000
_F32_NAN = 0x7FC00000
_MANTISSA_AND_BIAS = {32: (_F32_MANTISSA, 127), 64: (52, 1023)}


def is_small_float(type_: ir.Type) -> bool:
    element = ir.element_type(type_)
    return isinstance(element, ir.FloatType) and element.width < 16


class _Format(NamedTuple):
    """A code is the bits of a number without its sign."""

    width: int
    mantissa: int
    bias: int
    largest: int
    """The code of the largest finite number."""
    overflow: int
    """The code of what is larger: infinity, or else NaN, or else the largest number."""
    nan: int
    has_infinity: bool
    has_negative_zero: bool

    @property
    def sign(self) -> int:
        return 1 << self.width - 1

    @property
    def overflow_threshold(self) -> float:
        """Half a step beyond the largest number."""
        exponent, fraction = divmod(self.largest, 1 << self.mantissa)
        return float((1 + (fraction + 0.5) / (1 << self.mantissa)) * 2.0 ** (exponent - self.bias))


@cache
def _format(name: str) -> _Format:
    """The type's name spells out the layout, and its suffix the special values."""
    width, exponent, mantissa, *own_bias = map(int, re.findall(r"\d+", name))
    bias, ones = (1 << exponent - 1) - 1, (1 << width - 1) - 1
    if name.endswith("FNUZ"):
        bias = own_bias[0] if own_bias else bias + 1
        return _Format(width, mantissa, bias, ones, ones + 1, ones + 1, False, False)
    if name.endswith("FN"):
        return _Format(width, mantissa, bias, ones - (width == 8), ones, ones, False, True)
    infinity = ones >> mantissa << mantissa
    return _Format(width, mantissa, bias, infinity - 1, infinity, ones, True, True)


def decode(value: ir.Value, vendor: Vendor) -> ir.Value:
    """`value` as f32, which holds every number of these formats."""
    element, f32 = ir.element_type(value.type), ir.F32Type.get()
    if converts_in_hardware(vendor.target, element):
        return shaped_like(vendor.decode_fp8(flatten(value)), value.type)
    bits = resize(to_bits(value), 32)
    if isinstance(element, ir.Float8E8M0FNUType):
        power = build.arith(
            "maxui", build.arith("shli", bits, _F32_MANTISSA), 1 << _F32_MANTISSA - 1
        )
        return from_bits(build.select(build.compare("eq", bits, 0xFF), _F32_NAN, power), f32)

    form = _format(str(element))
    code = build.arith("andi", bits, form.sign - 1)
    aligned = build.arith("shli", code, _F32_MANTISSA - form.mantissa)
    # One multiply corrects the bias of normal and subnormal numbers alike.
    result = to_bits(build.arith("mulf", from_bits(aligned, f32), 2.0 ** (127 - form.bias)))
    special = build.arith("ori", aligned, _F32_INFINITY if form.has_infinity else _F32_NAN)
    if form.has_negative_zero:
        result = build.select(build.compare("ugt", code, form.largest), special, result)
    else:
        result = build.select(build.compare("eq", bits, form.nan), special, result)
    sign = build.arith("shli", build.arith("andi", bits, form.sign), 32 - form.width)
    return from_bits(build.arith("ori", result, sign), f32)


def encode(value: ir.Value, element: ir.Type, vendor: Vendor) -> ir.Value:
    """An f32 or f64 `value` as `element`, rounded to nearest even."""
    if isinstance(element, ir.Float8E8M0FNUType):
        bits = to_bits(convert("truncf", value, ir.F32Type.get()))
        return from_bits(resize(build.arith("shrui", bits, _F32_MANTISSA), 8), element)

    form = _format(str(element))
    magnitude = build.value("math.absf", [value], value.type)
    top_bits = build.arith("shrui", to_bits(value), element_bits(value) - form.width)
    sign = build.arith("andi", resize(top_bits, form.width), form.sign)
    if element_bits(value) == 32 and converts_in_hardware(vendor.target, element):
        bits = to_bits(shaped_like(vendor.encode_fp8(flatten(value), element), value.type))
    else:
        code = _round(magnitude, form)
        bits = build.arith("ori", code, sign)
        if not form.has_negative_zero:
            bits = build.select(build.compare("eq", code, 0), code, bits)
        bits = build.select(build.compare("uno", value, value), form.nan, bits)
    beyond = "oge" if form.largest % 2 else "ogt"  # A tie goes to the even code.
    overflows = build.compare(beyond, magnitude, form.overflow_threshold)
    return from_bits(
        build.select(overflows, build.arith("ori", sign, form.overflow), bits), element
    )


def _round(magnitude: ir.Value, form: _Format) -> ir.Value:
    mantissa, bias = _MANTISSA_AND_BIAS[element_bits(magnitude)]
    dropped = mantissa - form.mantissa
    bits = to_bits(magnitude)
    is_odd = build.arith("andi", build.arith("shrui", bits, dropped), 1)
    rebiased = build.arith("addi", bits, (1 << dropped - 1) - 1 - (bias - form.bias << mantissa))
    normal = build.arith("shrui", build.arith("addi", rebiased, is_odd), dropped)
    # Adding a number whose last place is the subnormal step leaves the code in the low bits.
    subnormal = to_bits(build.arith("addf", magnitude, 2.0 ** (1 - form.bias + dropped)))
    is_subnormal = build.compare("olt", magnitude, 2.0 ** (1 - form.bias))
    return resize(build.select(is_subnormal, subnormal, normal), form.width)
