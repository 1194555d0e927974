"""Every file of test/cases does what its header says."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from runtime.targets_under_test import Machine, at_every_level, on_every_machine

import lowerdeck
from lowerdeck.targets import get_target

RANDOM = np.random.default_rng(0)
NAN = np.nan


def floats(*shape, dtype="f4"):
    return RANDOM.uniform(-1, 1, shape).astype(dtype)


def integers(*shape, dtype="i4"):
    return RANDOM.integers(-100, 100, shape).astype(dtype)


def zeros(*shape, dtype="f4"):
    return np.zeros(shape, dtype)


@dataclass
class Case:
    """`model` maps the arguments to what the last of them must hold afterwards."""

    arguments: tuple
    model: object
    threads: int
    blocks: int = 1
    dynamic_bytes: int = 0
    tolerance: float = 0


def reversal(size, threads, make=floats, factor=1, **options):
    values = make(size)
    return Case((values, 0 * values), lambda x, _: [factor * x[::-1]], threads, **options)


def doubled_rows(pitch):
    return Case((floats(32, pitch), zeros(32, 4)), lambda x, _: [2 * x[:, :4]], 32)


def exp_plus_erf(x, _):
    return [np.exp(x) + np.vectorize(math.erf)(x[:, :1])]


def lane_sums(chip):
    widths = (get_target(chip).subgroup_size, 32)
    return Case(
        (integers(128), zeros(128, dtype="i4"), zeros(128, dtype="i4")),
        lambda x, *_: [x.reshape(-1, width).sum(1).repeat(width) for width in widths],
        128,
    )


NEIGHBOUR = np.arange(32) ^ 1
CASES = {
    "alignment-odd-row-pitch": doubled_rows(7),
    "alignment-provable": doubled_rows(12),
    "alloca-default-space": Case(
        (integers(64), integers(64)), lambda x, _: [(x & 255) * np.arange(64)], 64
    ),
    "bare-pointer-dynamic-strided": Case(
        (floats(160)[7:157:3], zeros(64)), lambda x, _: [np.pad(x, (0, 14))], 64
    ),
    "call-shared-as-generic": reversal(64, 64, integers, 3),
    "dynamic-shared-size-query": Case(
        (floats(64), zeros(64), integers(1)), lambda x, *_: [x[::-1], [256]], 64, dynamic_bytes=256
    ),
    "math-device-library": Case((floats(32, 2), zeros(32, 2)), exp_plus_erf, 32, tolerance=1e-5),
    "min-max-nan": Case(
        (np.float32([NAN, 3, -7, NAN]), np.float32([5, NAN, 9, NAN]), zeros(4), zeros(4)),
        lambda *_: [[NAN, NAN, -7, NAN], [5, 3, -7, NAN]],
        4,
    ),
    "shared-alloc-dealloc": reversal(256, 256),
    "shared-odd-size-then-vector": Case(
        (floats(128), zeros(128), zeros(32, dtype="i1")),
        lambda x, *_: [x.reshape(32, 4)[::-1].ravel(), np.arange(32)[::-1]],
        32,
    ),
    "shared-reuse-after-dealloc": Case(
        (integers(256), integers(256)), lambda x, _: [x[255 - (np.arange(256) + 64) % 256]], 256
    ),
    "shared-static-60k": reversal(15360, 256),
    "shared-static-plus-dynamic": reversal(128, 128, integers, 7, dynamic_bytes=49152),
    "shuffle-f64-and-f16": Case(
        tuple(floats(32, dtype=dtype) for dtype in ("f8", "f2") * 2),
        lambda wide, narrow, *_: [wide[NEIGHBOUR], narrow[NEIGHBOUR]],
        32,
    ),
    "spin-lock-partial-sums": Case(
        (integers(4, 128), zeros(128, dtype="i4"), zeros(1, dtype="i4")),
        lambda x, *_: [x.sum(0), [0]],
        128,
        blocks=4,
    ),
    "subgroup-reduce-width": lane_sums,
    "two-kernels-own-shared": reversal(64, 64, integers),
}
TOO_LARGE_TO_SIMULATE = {"index-past-32-bits", "shared-over-device-limit"}


@pytest.fixture(scope="module")
def cases(repository):
    return repository / "test/cases"


def fresh(arguments):
    return [array.copy() if array.flags.contiguous else array for array in arguments]


def test_every_file_is_tested(cases):
    assert {file.stem for file in cases.glob("*.mlir")} == set(CASES) | TOO_LARGE_TO_SIMULATE


@at_every_level
@on_every_machine
@pytest.mark.parametrize("name", CASES)
def test_the_result_is_right(cases, name, machine, opt_level):
    case = CASES[name](machine.chip) if callable(CASES[name]) else CASES[name]
    expected = case.model(*fresh(case.arguments))

    def launch_each(program, device):
        assert program.kernels
        for kernel in program.kernels.values():
            arguments = fresh(case.arguments)
            kernel.launch(
                *arguments,
                grid=case.blocks,
                block=case.threads,
                dynamic_shared_bytes=case.dynamic_bytes,
                device=device,
            )
            for result, wanted in zip(arguments[-len(expected) :], expected, strict=True):
                np.testing.assert_allclose(result, wanted, rtol=0, atol=case.tolerance)

    seed = None if opt_level == 1 else opt_level
    machine.check(cases / f"{name}.mlir", opt_level, launch_each, seed)


@pytest.mark.gpu
@at_every_level
def test_offsets_pass_32_bits(cases, opt_level):
    torch = pytest.importorskip("torch")
    rows = torch.empty((5, 2**30), dtype=torch.int8, device="cuda")
    rows[:, 0] = torch.arange(11, 16, dtype=torch.int8)
    heads, offsets = zeros(5, dtype="i1"), zeros(5, dtype="i8")
    program = Machine("cuda").compile(cases / "index-past-32-bits.mlir", opt_level)
    program.kernels["row_heads"].launch(rows, heads, offsets, grid=5, block=1)
    assert heads.tolist() == [11, 12, 13, 14, 15]
    assert offsets.tolist() == [row * 2**30 for row in range(5)]


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_too_much_workgroup_memory_is_refused(cases, chip):
    with pytest.raises(lowerdeck.CompileError) as refusal:
        lowerdeck.compile(cases / "shared-over-device-limit.mlir", chip)
    for part in ("reverse_big", "320000", str(get_target(chip).max_shared_bytes)):
        assert part in str(refusal.value)


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_workgroup_memory_is_what_the_headers_say(cases, chip):
    def planned(name):
        kernels = lowerdeck.compile(cases / f"{name}.mlir", chip).kernels
        return {name: kernel.shared_bytes for name, kernel in kernels.items()}

    assert planned("two-kernels-own-shared") == {"wide": 45056, "narrow": 24576}
    assert planned("shared-reuse-after-dealloc") == {"two_phases": 40960}
