"""Ops of every kind, from programs.mlir, against NumPy."""

import operator
import re
from pathlib import Path

import numpy as np
import pytest
from linalg_running import CHIPS, assert_close, run_checked
from numpy.lib.stride_tricks import sliding_window_view

import lowerdeck

SOURCES = {
    re.findall(r"func.func @(\w+)", text)[0]: text
    for text in Path(__file__).with_name("programs.mlir").read_text().split("// -----")
}

_random = np.random.default_rng(0)


def floats(*shape, dtype=np.float32):
    return _random.uniform(-1, 1, shape).astype(dtype)


def integers(low, high, *shape, dtype=np.int32):
    return _random.integers(low, high, shape).astype(dtype)


def with_ties_and_nan():
    x = integers(-9, 9, 5, 300).astype(np.float32)
    x[1, 200], x[1, 250] = np.nan, 50
    x[2], x[3, 0] = -np.inf, np.nan
    x[4] = -np.abs(x[4]) - 1
    x[4, 7], x[4, 9] = -0.0, 0.0
    return x


def argmax(x):
    """A NaN becomes the peak, but beats nothing."""
    return x.max(1), np.where(np.isnan(x), -np.inf, x).argmax(1)


def convolution(x, w, start):
    windows = sliding_window_view(x.astype(np.float32), (3, 3), (1, 2))
    return start + np.einsum("nhwcij,ijcf->nhwf", windows, w.astype(np.float32))


def depthwise(x, w, start):
    return start + np.einsum("nchwij,cij->nchw", sliding_window_view(x, (3, 3), (2, 3)), w)


def pack_and_unpack(x):
    padded = np.pad(x, [(0, 3), (0, 0)], constant_values=7)
    return padded.reshape(4, 4, 3, 2).transpose(2, 0, 1, 3), -x


def insert_and_return(x):
    patched = x.copy()
    patched[1:3, 1:4:2] = [[1, 2], [3, 4]]
    return patched, x


def gather(x, at):
    slices = x[at[:, 0], :, at[:, 1]]
    return slices, slices[:, None, :, None]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


TWELVE = np.arange(12)

ON_TENSORS = {
    "max_pool": (
        [floats(2, 9, 9, 8)],
        lambda x: sliding_window_view(x, (3, 3), (1, 2))[:, ::2, ::2].max((4, 5)),
    ),
    "convolution": (
        [floats(1, 8, 8, 8, dtype="f2"), floats(3, 3, 8, 16, dtype="f2"), floats(1, 6, 6, 16)],
        convolution,
    ),
    "depthwise": ([floats(2, 4, 7, 7), floats(4, 3, 3), floats(2, 4, 5, 5)], depthwise),
    "quantized_matmul": (
        [
            integers(-128, 128, 9, 20, dtype="i1"),
            integers(-128, 128, 20, 12, dtype="i1"),
            integers(0, 9, 9, 12),
        ],
        lambda a, b, start: start + (a.astype(int) - 3) @ (b.astype(int) - 3),
    ),
    "argmax": ([with_ties_and_nan()], argmax),
    "last_argmin": (
        [integers(0, 5, 40, 12)],
        lambda x: (x.min(0), 39 - x[::-1].argmin(0)),
    ),
    "horner": ([floats(70, 6), floats(70)], lambda x, s: np.polyval([s, *x.T], 0.5)),
    "polynomial_product": ([floats(7), floats(5)], np.convolve),
    "set_diagonal": ([floats(6, 6)], lambda x: np.where(np.eye(6), 1, x)),
    "embedding": ([floats(10, 16, dtype="f2"), integers(0, 10, 7)], lambda t, rows: t[rows]),
    "shift": ([floats(24)], lambda x: np.pad(2 * x[:-3], (3, 0))),
    "odd_maps": (
        [floats(12), floats(12, 12)],
        lambda x, square: x[TWELVE // 2 + TWELVE % 2] + square.diagonal(),
    ),
    "pack_and_unpack": ([floats(13, 6)], pack_and_unpack),
    "any_greater": (
        [floats(6, 40), floats(6, 40) + np.float32(1.6)],
        lambda x, y: (x > y, (x > y).any(1)),
    ),
    "insert_and_return": ([floats(4, 6)], insert_and_return),
    "scale_by_dot": ([floats(50)], lambda x: (x * (x @ x), x @ x)),
    "matrix_power": ([floats(8, 8), 3], lambda x, steps: np.linalg.matrix_power(x, steps + 1)),
    "tiled_by_hand": ([floats(4, 8)], np.negative),
    "squared_magnitude": ([floats(20), floats(20)], lambda re, im: re**2 + im**2),
    "unsigned_bits": ([floats(3, 5)], lambda x: 2 * x.view(np.uint32)),
    "gather": ([floats(4, 5, 6), integers(0, 4, 7, 2)], gather),
    "complex_constants": (
        [np.array([1 + 2j, -3j], np.complex64)],
        lambda x: abs(x * [1 + 0.5j, -1j] + (2 + 0.25j)),
    ),
    "byte_matvec": (
        [integers(-128, 128, 16, 16, dtype="i1"), integers(-128, 128, 16, dtype="i1")],
        lambda a, x: a @ x + 1,
    ),
    "rescale": ([integers(-99, 99, 4)], lambda x: (x + 2) // 4 + [1, 2, 3, 4]),
    "correlate": ([floats(9), floats(3), floats(7)], lambda x, t, s: s + np.correlate(x, t)),
}

# Each gives what the last argument must hold afterwards.
ON_MEMREFS = {
    "add_twice": ([floats(5, 12), floats(5, 12)], lambda x, y: 2 * x + y),
    "softmax_in_place": ([floats(7, 50)], softmax),
    "running_sum": ([floats(3, 9)], lambda x: x.cumsum(1)),
    "histogram": (
        [integers(0, 10, 100), np.zeros(10, np.int32)],
        lambda values, _: np.bincount(values, minlength=10),
    ),
    "own_temporary": ([floats(9, 16), floats(16, 9)], lambda x, _: np.abs(x.T)),
}


def compiled(name):
    """The programs take turns on the chips."""
    return lowerdeck.compile(SOURCES[name], CHIPS[list(SOURCES).index(name) % len(CHIPS)])


def test_each_program_has_a_case():
    assert SOURCES.keys() == ON_TENSORS.keys() | ON_MEMREFS.keys()


@pytest.mark.parametrize("name", ON_TENSORS)
def test_on_tensors(name):
    arguments, reference = ON_TENSORS[name]
    expected = reference(*arguments)
    results = run_checked(compiled(name), arguments, name)
    for result, wanted in zip(
        results, expected if isinstance(expected, tuple) else [expected], strict=True
    ):
        assert_close(result, wanted)


@pytest.mark.parametrize("name", ON_MEMREFS)
def test_on_memrefs(name):
    arguments, reference = ON_MEMREFS[name]
    copies = [argument.copy() for argument in arguments]
    run_checked(compiled(name), copies, name, in_place=True)
    assert_close(copies[-1], reference(*arguments))


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_sums_of_bytes_get_through_llvm(chip):
    assert "s_endpgm" in lowerdeck.compile(SOURCES["byte_matvec"], chip).assembly


def test_memref_arguments_may_be_one_buffer():
    x = floats(5, 12)
    both = x.copy()
    compiled("add_twice").run("add_twice", both, both, device="sim")
    assert_close(both, 4 * x)


def test_dynamic_sizes_must_agree():
    with pytest.raises(lowerdeck.Error, match="dimension 0 of operand 1 does not fit"):
        compiled("add_twice").run("add_twice", floats(5, 12), floats(4, 12), device="sim")


def test_a_dynamic_window_must_fit_unless_it_is_never_read():
    program = compiled("correlate")
    with pytest.raises(lowerdeck.Error, match="dimension 0 of operand 0 is too short"):
        program.run("correlate", floats(9), floats(3), floats(8), device="sim")
    [result] = program.run("correlate", floats(1), floats(3), floats(0), device="sim")
    assert result.size == 0


@pytest.mark.parametrize("length", ["40", "?"])
@pytest.mark.parametrize("predicate", ["sge", "sgt", "slt", "ule", "ugt"])
def test_each_kind_of_search(predicate, length):
    """A static search takes one pass, and a dynamic one two."""
    source = SOURCES["last_argmin"].replace("sge", predicate).replace("40x", f"{length}x")
    x = integers(-3, 3, 40, 12) * np.int32(700_000_000)
    keys = x.view(np.uint32) if predicate.startswith("u") else x
    beaten = getattr(operator, predicate[1:])
    best, places = np.full(12, 1000, keys.dtype), np.full(12, -1)
    for step, row in enumerate(keys):
        wins = beaten(best, row)
        best, places = np.where(wins, row, best), np.where(wins, step, places)

    program = lowerdeck.compile(source, "gfx942", opt_level=0)
    assert not any("serial" in name for name in program.kernels)
    results = run_checked(program, [x], "last_argmin")
    assert_close(results[0], best.view(np.int32))
    assert_close(results[1], places)
