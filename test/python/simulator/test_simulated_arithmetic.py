"""Arithmetic against exact models in Python, and against the GPU."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lowerdeck.simulator import rounding
from lowerdeck.simulator.types import integer, parse_type
from lowerdeck.simulator.values import from_bytes, to_bytes
from simulator_agreement import FLOATS, INTEGERS, Group, differences, distance, groups

GROUPS = {(group.name, group.type): group for group in groups()}
DEVICE_MATH_ULPS = {"f16": 1, "bf16": 1, "f32": 4, "f64": 4}


def integer_models(bits):
    def unsigned(value):
        return value % 2**bits

    def divisor(b):
        return max(unsigned(b) >> 1, 1)

    def truncated(a, b):
        return math.trunc(Fraction(a, divisor(b)))

    return {
        "arith.addi": operator.add,
        "arith.muli": operator.mul,
        "arith.minsi": min,
        "arith.maxui": lambda a, b: max(a, b, key=unsigned),
        "arith.divsi": truncated,
        "arith.remsi": lambda a, b: a - truncated(a, b) * divisor(b),
        "arith.divui": lambda a, b: unsigned(a) // divisor(b),
        "arith.floordivsi": lambda a, b: a // divisor(b),
        "arith.shli": lambda a, b: a << b % bits,
        "arith.shrsi": lambda a, b: a >> b % bits,
        "arith.shrui": lambda a, b: unsigned(a) >> b % bits,
        "arith.mulsi_extended": lambda a, b: a * b >> bits,
        "arith.mului_extended": lambda a, b: unsigned(a) * unsigned(b) >> bits,
        "math.absi": lambda a, _: abs(a),
        "math.ctlz": lambda a, _: bits - unsigned(a).bit_length(),
        "math.cttz": lambda a, _: (a & -a).bit_length() - 1 if a else bits,
        "math.ctpop": lambda a, _: unsigned(a).bit_count(),
    }


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
@pytest.mark.parametrize("type_", INTEGERS)
def test_integers(type_, chip):
    group, bits = GROUPS["integer", type_], int(type_[1:])
    inputs = group.inputs(256)
    results = group.run(chip, "sim", inputs)
    for name, model in integer_models(bits).items():
        expected = map(model, inputs[0].tolist(), inputs[1].tolist())
        assert [r % 2**bits for r in results[name].tolist()] == [e % 2**bits for e in expected], (
            name
        )


@pytest.mark.parametrize("type_", FLOATS)
def test_comparisons_with_nan(type_):
    group = GROUPS["exactly rounded", type_]
    a, b, c = inputs = group.inputs(512)
    results = group.run("sm_90", "sim", inputs)
    with np.errstate(invalid="ignore"):
        unordered = np.isnan(a) | np.isnan(b)
        for name in ("eq", "ne", "lt", "le", "gt", "ge"):
            holds = getattr(operator, name)(a, b)
            assert distance(results[f"arith.cmpf o{name}"], np.where(holds & ~unordered, a, c)) == 0
            assert distance(results[f"arith.cmpf u{name}"], np.where(holds | unordered, a, c)) == 0


def nearest(exact, dtype):
    limits = ml_dtypes.finfo(dtype)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    rounded = round(exact / unit) * unit
    return (
        float(rounded) if abs(rounded) <= float(limits.max) else math.inf * (1 if exact > 0 else -1)
    )


@pytest.mark.parametrize("type_", FLOATS)
def test_fma_rounds_once(type_):
    dtype = FLOATS[type_]
    a, b, c = Group("", type_, {}).inputs(2048)
    with np.errstate(all="ignore"):
        c[::3] = -a[::3] * b[::3]
        # A product that is a tie, which the smallest addend must break.
        a[-8:], b[-8:] = 1.5, 1 + float(ml_dtypes.finfo(dtype).eps) * np.arange(8)
        c[-8:] = -ml_dtypes.finfo(dtype).smallest_subnormal
        finite = np.isfinite(a) & np.isfinite(b) & np.isfinite(c)
        results = rounding.fma(a, b, c)[finite]
    for result, *operands in zip(results, a[finite], b[finite], c[finite], strict=True):
        x, y, z = (Fraction(float(operand)) for operand in operands)
        assert float(result) == nearest(x * y + z, dtype)


def test_narrowing_a_double_rounds_once():
    just_over_a_tie = np.array([1 + 2.0**-8 + 2.0**-40])
    assert rounding.convert(just_over_a_tie, FLOATS["bf16"])[0] == 1 + 2.0**-7


@given(st.sampled_from([1, 4, 8, 24, 64, 128]), st.data())
def test_integers_of_any_width_are_packed_from_the_low_bits(bits, data):
    elements = data.draw(st.lists(st.integers(0, 2**bits - 1), min_size=1, max_size=9))
    type_ = integer(bits, len(elements))
    image = to_bytes(np.array([elements], type_.dtype), type_)
    packed = sum(element << bits * place for place, element in enumerate(elements))
    assert image.tobytes() == packed.to_bytes(type_.size, "little")
    assert from_bytes(image, type_).tolist() == [elements]


@pytest.mark.parametrize(
    ("text", "offsets", "size"),
    [
        ("!llvm.struct<(i8, f64, i1)>", (0, 8, 16), 24),
        ("!llvm.struct<packed (i8, f64)>", (0, 1), 9),
        ("!llvm.struct<(ptr<3>, array<2 x vector<3xf32>>)>", (0, 16), 48),
    ],
)
def test_struct_layout(text, offsets, size):
    assert (parse_type(text).offsets[:-1], parse_type(text).size) == (offsets, size)


@pytest.mark.gpu
@pytest.mark.parametrize(("name", "type_"), GROUPS)
def test_the_gpu_agrees(name, type_):
    allowed = DEVICE_MATH_ULPS[type_] if name == "device math" else 0
    found = differences(GROUPS[name, type_], 4096)
    assert {operation: ulps for operation, ulps in found.items() if ulps > allowed} == {}
