import itertools
import math

import ml_dtypes
import numpy as np
import pytest
from ops_harness import DTYPES, assert_same, on, random

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

FLOATS = ["f16", "bf16", "f32", "f64"]
SPECIAL = [np.nan, -np.inf, -2.5, -0.0, 0.0, 0.5, 3.0, np.inf]


def pairs(values, element):
    table = np.array(list(itertools.product(values, repeat=2))).astype(DTYPES[element])
    return table[:, 0].copy(), table[:, 1].copy()


def ieee_minimum(a, b):
    return np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b))


@on("sm_70", "sm_90a", "gfx942", "gfx1201")
@pytest.mark.parametrize("element", FLOATS)
def test_minimum_and_maximum_keep_nan_in_every_form(machine, element):
    a, b = pairs(SPECIAL, element)
    pair, one = f"vector<2x{element}>", f"vector<1x{element}>"
    both = f"%_v = vector.from_elements %a, %b : {pair};"
    ones = "".join(f"%_{v} = vector.broadcast %{v} : {element} to {one};" for v in "ab")
    forms = [
        f"arith.KIND %a, %b : {element}",
        f"{both} vector.reduction <KIND>, %_v : {pair} into {element}",
        f"{both} vector.multi_reduction <KIND>, %_v, %a [0] : {pair} to {element}",
        f"{ones} %_m = arith.KIND %_a, %_b : {one}; vector.extract %_m[0] : {element} from {one}",
    ]
    for kind, sign in (("minimumf", 1), ("maximumf", -1)):
        out = machine.map([form.replace("KIND", kind) for form in forms], element, a, b)
        expected = sign * ieee_minimum(sign * a.astype(float), sign * b.astype(float))
        assert_same(out, [expected] * len(forms))


@on()
def test_a_product_is_rounded_before_it_is_added(machine):
    a = 1 + np.arange(1, 65, dtype=np.float32) * np.float32(2**-13 + 2**-23)
    ops = ["%_p = arith.mulf %a, %a : f32; arith.addf %_p, %b : f32", "math.fma %a, %a, %b : f32"]
    apart, fused = machine.map(ops, "f32", a, -(a * a))
    assert_same(apart, np.zeros(64))
    assert_same(fused, a.astype(float) ** 2 - (a * a))


@on()
@pytest.mark.parametrize("element", FLOATS)
def test_exact_math(machine, element):
    a, b = pairs([*SPECIAL, -0.5, 1.5, 2.5, 7.25], element)
    x, y = a.astype(float), b.astype(float)
    expected = {
        "math.absf %a": abs(x), "math.ceil %a": np.ceil(x), "math.floor %a": np.floor(x),
        "math.trunc %a": np.trunc(x), "math.roundeven %a": np.rint(x), "math.sqrt %a": np.sqrt(x),
        "math.round %a": np.copysign(np.floor(abs(x) + 0.5), x), "arith.divf %a, %b": x / y,
        "math.copysign %a, %b": np.copysign(x, y), "arith.remf %a, %b": np.fmod(x, y),
        "math.clampf %a to [%b, %b]": np.where(np.isnan(x), x, y),
    }  # fmt: skip
    out = machine.map([f"{op} : {element}" for op in expected], element, a, b)
    assert_same(out[:-1], list(expected.values())[:-1])
    np.testing.assert_array_equal(out[-1].astype(float), list(expected.values())[-1])
    classes = {"isnan": np.isnan(x), "isinf": np.isinf(x), "isfinite": np.isfinite(x)}
    classes["isnormal"] = np.isfinite(x) & (x != 0)
    assert_same(
        machine.map([f"math.{c} %a : {element}" for c in classes], "i1", a), [*classes.values()]
    )


LIBRARY = {
    "acos": np.arccos, "asin": np.arcsin, "asinh": np.arcsinh, "atan": np.arctan, "cos": np.cos,
    "atanh": np.arctanh, "cbrt": np.cbrt, "cosh": np.cosh, "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc), "exp": np.exp, "exp2": np.exp2, "expm1": np.expm1,
    "log": np.log, "log10": np.log10, "log1p": np.log1p, "log2": np.log2, "sin": np.sin,
    "rsqrt": lambda x: x**-0.5, "sinh": np.sinh, "tan": np.tan, "tanh": np.tanh,
}  # fmt: skip


@on()
@pytest.mark.parametrize("element", FLOATS)
def test_library_math_is_accurate_near_zero_too(machine, element):
    a = np.geomspace(1e-4, 0.9, 32).astype(DTYPES[element])
    x = a.astype(float)
    ops = [f"math.{name} %a : {element}" for name in LIBRARY]
    ops.append(f"math.powf %a, %a : {element}")
    for integer in ("i8", "i64"):
        ops.append(
            f"%_n = arith.constant -1 : {integer}; math.fpowi %a, %_n : {element}, {integer}"
        )
    expected = [*(function(x) for function in LIBRARY.values()), x**x, 1 / x, 1 / x]
    tolerance = 4 * float(ml_dtypes.finfo(a.dtype).eps)
    np.testing.assert_allclose(machine.map(ops, element, a).astype(float), expected, rtol=tolerance)


@on()
def test_integer_and_index_ops(machine):
    a, b = pairs([-7, -2, -1, 1, 2, 3, 5, 9], "i32")
    x, y = a.tolist(), b.tolist()
    as_index = "%_a = index.casts %a : i32 to index; %_b = index.casts %b : i32 to index;"
    expected = {
        "math.ipowi %a, %b : i32": [int(p**q) for p, q in zip(x, y, strict=True)],
        "math.absi %a : i32": abs(a),
        "arith.ceildivsi %a, %b : i32": -(-a // b),
        "arith.floordivsi %a, %b : i32": a // b,
        f"{as_index} %_q = index.floordivs %_a, %_b; index.casts %_q : index to i32": a // b,
        f"{as_index} %_q = index.cmp ult(%_a, %_b); arith.extui %_q : i1 to i32": (
            a.view(np.uint32) < b.view(np.uint32)
        ),
    }
    assert_same(machine.map(list(expected), "i32", a, b), list(expected.values()))


@on()
def test_complex_ops(machine):
    a, b = (
        (random("f32", 32, seed=s) + 1j * (random("f32", 32, seed=s + 1) + 0.1)) for s in (0, 2)
    )
    expected = {
        "mul %a, %b": a * b, "div %a, %b": a / b, "exp %a": np.exp(a), "sqrt %a": np.sqrt(a),
        "log %a": np.log(a), "conj %a": a.conj(),
    }  # fmt: skip
    out = machine.map([f"complex.{op} : complex<f32>" for op in expected], "complex<f32>", a, b)
    np.testing.assert_allclose(out, list(expected.values()), rtol=1e-5, atol=1e-6)
    assert_same(
        machine.map(["complex.bitcast %a : complex<f32> to i64"], "i64", a)[0], a.view("i8")
    )


@on()
def test_directed_rounding(machine):
    halves = np.arange(0, 0x7C00, 499, dtype=np.int16).view(np.float16)
    low, high = (np.tile(side, 4) for side in (halves, np.nextafter(halves, np.float16(np.inf))))
    low[-1], high[-1] = 65504, np.inf
    share = np.repeat([0, 0.25, 0.5, 0.75], len(halves))
    a = (low + share * (np.minimum(high.astype(float), 65536) - low)).astype(np.float32)
    up, away = np.where(share > 0, high, low), np.where(share >= 0.5, high, low)
    modes = ["toward_zero", "upward", "downward", "to_nearest_away"]
    ops = [f"arith.truncf %a {mode} : f32 to f16" for mode in modes]
    assert_same(machine.map(ops, "f16", a), [low, up, low, away])
    assert_same(machine.map(ops, "f16", -a), [-low, -low, -up, -away])


SMALL_FLOATS = {
    "f8E4M3FN": ml_dtypes.float8_e4m3fn, "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz, "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz, "f8E3M4": ml_dtypes.float8_e3m4,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn, "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}  # fmt: skip


@on("sm_80", "sm_90", "gfx942", "gfx950")
@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_every_small_float_and_every_tie_between_two(machine, name):
    dtype, width = SMALL_FLOATS[name], int(name[1])
    codes = np.arange(2**width, dtype=np.uint8)
    values = codes.view(dtype).astype(np.float32)
    narrowed = "%_i = arith.trunci %a : i16 to iN; %_f = arith.bitcast %_i : iN to T;"
    decode = f"{narrowed} arith.extf %_f : T to f32".replace("iN", f"i{width}").replace(
        " T", f" {name}"
    )
    assert_same(machine.map([decode], "f32", codes.astype(np.int16))[0], values)

    finite = np.unique(values[np.isfinite(values)])
    steps = np.array([2 * finite[0] - finite[1], *finite, 2 * finite[-1] - finite[-2]])
    ties = (steps[1:] + steps[:-1]) / 2
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    a = np.concatenate([values, ties, *near, np.float32([np.inf, -np.inf, 1e30, -1e-30])])
    a = np.resize(a, 1280)
    there_and_back = f"%_s = arith.truncf %a : f32 to {name}; arith.extf %_s : {name} to f32"
    assert_same(machine.map([there_and_back], "f32", a)[0], a.astype(dtype))


@on()
def test_arithmetic_on_fp8_vectors_rounds_each_result(machine):
    x, out = random("f32", 3) + np.float32(3.1), np.zeros(3, np.float32)
    body = """
        %v = vector.load %x[%c0] : !x, vector<3xf32>
        %s = arith.truncf %v : vector<3xf32> to vector<3xf8E4M3FN>
        %p = arith.mulf %s, %s : vector<3xf8E4M3FN>
        %r = arith.extf %p : vector<3xf8E4M3FN> to vector<3xf32>
        vector.store %r, %out[%c0] : !out, vector<3xf32>"""
    machine.run(body, x=x, out=out)
    assert_same(out, x.astype(ml_dtypes.float8_e4m3fn) ** 2)


@on()
@pytest.mark.parametrize("element", FLOATS)
def test_the_bytes_of_a_float_are_stored_as_they_are(machine, element):
    x = random(element, 32) + DTYPES[element](1.1)
    out, bytes_ = np.zeros((32, x.itemsize), np.int8), f"vector<{x.itemsize}xi8>"
    body = f"""%a = vector.load %x[%t] : !x, vector<1x{element}>
        %square = arith.mulf %a, %a : vector<1x{element}>
        %bytes = vector.bitcast %square : vector<1x{element}> to {bytes_}
        vector.store %bytes, %out[%t, %c0] : !out, {bytes_}"""
    machine.run(body, block=32, x=x, out=out)
    assert_same(out.ravel(), (x * x).view(np.int8))


@on("sm_75", "gfx942", "gfx950")
def test_fma_on_bf16_rounds_once(machine):
    """The products, 289 and 259, lie halfway between two numbers."""
    a, b, c, expected = np.array(
        [
            (17, 17, 1e-30, 290), (17, 17, -1e-30, 288), (17, 17, 0, 288), (7, 37, 0, 260),
            (7, 37, -1e-30, 258), (-7, 37, 1e-30, -258), (1, 1, 256, 256), (np.inf, 1, 1, np.inf),
        ],
        DTYPES["bf16"],
    ).T.copy()  # fmt: skip
    assert_same(machine.map(["math.fma %a, %b, %c : bf16"], "bf16", a, b, c)[0], expected)
