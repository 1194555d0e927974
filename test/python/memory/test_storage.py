"""Every kind of storage computes the right result, on the simulator and on a GPU."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import lowerdeck
from lowerdeck.simulator.check.checker import check

LANES = np.arange(64, dtype=np.int32)
VALUES = 37 * LANES + 11
DYNAMIC_BYTES = 272

CASES = {
    "constant_table": (VALUES, (LANES % 4) ** 2),
    "per_thread_allocs": (VALUES, VALUES * np.where(LANES % 2, 13, 8)),
    "carried_tiles": (VALUES, np.roll(VALUES, -9)),
    "odd_types": (VALUES, (VALUES + VALUES % 16 + VALUES % 2)[::-1]),
    "static_beside_dynamic": (VALUES, VALUES[::-1] + DYNAMIC_BYTES),
    "aligned": (np.full_like(LANES, 1024), np.zeros_like(LANES)),
}


@cache
def program(target, opt_level):
    return lowerdeck.compile(Path(__file__).parent / "Inputs/storage.mlir", target, opt_level)


def run(name, target, opt_level, device):
    given, expected = CASES[name]
    io = given.copy()
    kernel = program(target, opt_level).kernels[name]
    shape = {"grid": (1, 1, 1), "block": (64, 1, 1), "dynamic_shared_bytes": DYNAMIC_BYTES}
    kernel.launch(io, **shape, device=device)
    np.testing.assert_array_equal(io, expected)


@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize("target", ["sm_90", "gfx942", "gfx1100"])
@pytest.mark.parametrize("name", CASES)
def test_on_the_simulator(name, target, opt_level):
    assert check(lambda device: run(name, target, opt_level, device)) == []


@pytest.mark.gpu
@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize("name", CASES)
def test_on_the_gpu(name, opt_level):
    run(name, "sm_90", opt_level, "cuda")


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_no_call_to_a_heap(target):
    assembly = program(target, 0).assembly
    assert "per_thread_allocs" in assembly
    assert not re.search(r"\b(malloc|free)\b", assembly)
