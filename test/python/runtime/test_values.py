import contextlib

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowerdeck
from lowerdeck.runtime.comparison import EXACT, Tolerance, compare
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.values import format_value, load_array, parse_value, save_array


def parse(text, *default_type):
    return parse_value(text, np.random.default_rng(0), *default_type)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2x2xf32=1.5", np.full((2, 2), 1.5, np.float32)),
        ("2x2xi8=[[1, -2], [0x7f 255]]", np.int8([[1, -2], [127, -1]])),
        ("index=7", np.array(7)),
        ("2xi1=true,0", np.array([True, False])),
        ("2xbf16=nan -inf", np.array([np.nan, -np.inf], ml_dtypes.bfloat16)),
        ("0x3xf16=random", np.zeros((0, 3), np.float16)),
        ("1xcomplex<f32>=1+2j", np.complex64([1 + 2j])),
    ],
)
def test_values_are_read(text, expected):
    assert (parse(text).dtype, parse(text).shape) == (expected.dtype, expected.shape)
    assert parse(text).tobytes() == expected.tobytes()


@pytest.mark.parametrize("element", ["i1", "ui8", "i64", "f16", "bf16", "f8E5M2", "f32", "f64"])
def test_printed_and_saved_values_read_back(tmp_path, element):
    array = parse(f"3x40x{element}=random")
    assert len(np.unique(array)) > 1
    save_array(tmp_path / "x.npy", array)
    assert compare(parse(format_value(array, whole=True)), array, EXACT) is None
    assert compare(load_array(tmp_path / "x.npy", get_element(element)), array, EXACT) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1.5", "give its type too"),
        ("4xf33=1", "did you mean 'f32'"),
        ("4xf32=1,2", "expected one number, 4 numbers or 'random'"),
        ("i8=300", "'300' is not a value of type i8"),
        ("i32=1.5", "'1.5' is not a value of type i32"),
        ("999999x999999x999999xf32=0", "too large"),
        ("@missing.npy", "cannot read missing.npy"),
        (f"@{__file__}", "not a NumPy array file"),
    ],
)
def test_bad_values_are_refused(text, message):
    with pytest.raises(lowerdeck.Error, match=message):
        parse(text)


def test_a_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(lowerdeck.Error, match="not a NumPy array file"):
        load_array(tmp_path / "x.npy")


PIECES = [
    "0",
    "3",
    "x",
    "f32",
    "i4",
    "bf16",
    "=",
    ",",
    "-",
    "1e99",
    "random",
    "vector<2xi8>",
    "\0",
    "@",
]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_any_text_gives_an_array_or_an_error(text):
    with contextlib.suppress(lowerdeck.Error):
        assert isinstance(parse(text, get_element("f16"), (2,)), np.ndarray)


@pytest.mark.parametrize(
    ("actual", "expected", "tolerance", "agree"),
    [
        (np.float32([1]), np.float32([1 + 1e-6]), Tolerance(), True),
        (np.float32([1]), np.float32([1 + 1e-4]), Tolerance(), False),
        (np.float32([1]), np.float32([1 + 1e-6]), Tolerance(absolute=0), False),
        (np.float32([100]), np.float32([101]), Tolerance(relative=0.01), True),
        (np.float32([np.nan, np.inf]), np.float32([np.nan, np.inf]), EXACT, True),
        (np.float32([np.nan]), np.float32([0]), Tolerance(1e9), False),
        (np.int64([2**60]), np.int64([2**60 + 1]), Tolerance(), False),
        (np.int8([-1]), np.uint8([255]), EXACT, True),
        (np.float32([1]), np.float64([1]), Tolerance(), False),
        (np.float32([1, 1]), np.float32([1]), Tolerance(), False),
    ],
)
def test_comparison(actual, expected, tolerance, agree):
    assert (compare(actual, expected, tolerance) is None) == agree
