"""Every case and benchmark kernel gives its stated result, and `check` finds nothing in it."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from simulator.simulated import CHIPS, findings_of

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
class Workload:
    """`model` maps the arguments to what the last of them must hold afterwards."""

    arguments: tuple
    model: object
    threads: int | None = None
    """None to run the file's `main`."""
    blocks: int = 1
    dynamic_bytes: int = 0
    tolerance: float = 0


def reversal(size, threads, make=floats, factor=1, **options):
    values = make(size)
    return Workload((values, 0 * values), lambda x, _: [factor * x[::-1]], threads, **options)


def doubled_rows(pitch):
    return Workload((floats(32, pitch), zeros(32, 4)), lambda x, _: [2 * x[:, :4]], 32)


def exp_plus_erf(x, _):
    return [np.exp(x) + np.vectorize(math.erf)(x[:, :1])]


def lane_sums(chip):
    widths = (get_target(chip).subgroup_size, 32)
    return Workload(
        (integers(128), zeros(128, dtype="i4"), zeros(128, dtype="i4")),
        lambda x, *_: [x.reshape(-1, width).sum(1).repeat(width) for width in widths],
        128,
    )


def stencil(x, out):
    out[1:-1, 1:-1] = (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]) / 5
    return [out]


def rmsnorm(x, w, _):
    return [x / np.sqrt(np.mean(x.astype("f4") ** 2, 1, keepdims=True) + 1e-5) * w]


NEIGHBOUR = np.arange(32) ^ 1
CASES = {
    "alignment-odd-row-pitch": doubled_rows(7),
    "alignment-provable": doubled_rows(12),
    "alloca-default-space": Workload(
        (integers(64), integers(64)), lambda x, _: [(x & 255) * np.arange(64)], 64
    ),
    "bare-pointer-dynamic-strided": Workload(
        (floats(160)[7:157:3], zeros(64)), lambda x, _: [np.pad(x, (0, 14))], 64
    ),
    "call-shared-as-generic": reversal(64, 64, integers, 3),
    "dynamic-shared-size-query": Workload(
        (floats(64), zeros(64), integers(1)), lambda x, *_: [x[::-1], [256]], 64, dynamic_bytes=256
    ),
    "math-device-library": Workload(
        (floats(32, 2), zeros(32, 2)), exp_plus_erf, 32, tolerance=1e-5
    ),
    "min-max-nan": Workload(
        (np.float32([NAN, 3, -7, NAN]), np.float32([5, NAN, 9, NAN]), zeros(4), zeros(4)),
        lambda *_: [[NAN, NAN, -7, NAN], [5, 3, -7, NAN]],
        4,
    ),
    "shared-alloc-dealloc": reversal(256, 256),
    "shared-odd-size-then-vector": Workload(
        (floats(128), zeros(128), zeros(32, dtype="i1")),
        lambda x, *_: [x.reshape(32, 4)[::-1].ravel(), np.arange(32)[::-1]],
        32,
    ),
    "shared-reuse-after-dealloc": Workload(
        (integers(256), integers(256)), lambda x, _: [x[255 - (np.arange(256) + 64) % 256]], 256
    ),
    "shared-static-60k": reversal(15360, 256),
    "shared-static-plus-dynamic": reversal(128, 128, integers, 7, dynamic_bytes=49152),
    "shuffle-f64-and-f16": Workload(
        tuple(floats(32, dtype=dtype) for dtype in ("f8", "f2") * 2),
        lambda wide, narrow, *_: [wide[NEIGHBOUR], narrow[NEIGHBOUR]],
        32,
    ),
    "spin-lock-partial-sums": Workload(
        (integers(4, 128), zeros(128, dtype="i4"), zeros(1, dtype="i4")),
        lambda x, *_: [x.sum(0), [0]],
        128,
        blocks=4,
    ),
    "subgroup-reduce-width": lane_sums,
    "two-kernels-own-shared": reversal(64, 64, integers),
}
KERNELS = {
    "axpy_f32": Workload((floats(1000), floats(1000)), lambda x, y: [2.5 * x + y], tolerance=1e-6),
    "bias_relu_f16": Workload(
        (floats(5, 264, dtype="f2"), floats(264, dtype="f2"), zeros(5, 264, dtype="f2")),
        lambda x, bias, _: [np.maximum(x + bias, 0)],
    ),
    "dequantize_i8": Workload(
        (integers(1152, dtype="i1"), floats(9, dtype="f2"), zeros(1152, dtype="f2")),
        lambda q, scale, _: [q.astype("f2") * scale.repeat(128)],
    ),
    "histogram_i32": Workload(
        (integers(5000, dtype="i1"), integers(256)),
        lambda data, bins: [bins + np.bincount(data.view("u1"), minlength=256)],
    ),
    "matmul_loops_f32": Workload(
        (floats(32, 20), floats(20, 48), floats(32, 48)),
        lambda a, b, c: [c + a @ b],
        tolerance=1e-5,
    ),
    "matmul_tiled_f32": Workload(
        (floats(32, 32), floats(32, 48), zeros(32, 48)), lambda a, b, _: [a @ b], tolerance=1e-5
    ),
    "partitioned_copy_f16": Workload(
        (floats(4096, dtype="f2"), zeros(4096, dtype="f2")), lambda x, _: [x]
    ),
    "rmsnorm_f16": Workload(
        (floats(3, 520, dtype="f2"), floats(520, dtype="f2"), zeros(3, 520, dtype="f2")),
        rmsnorm,
        tolerance=2e-3,
    ),
    "stencil_f32": Workload((floats(19, 44), floats(19, 44)), stencil, tolerance=1e-6),
    "transpose_tiled_f32": Workload((floats(32, 64), zeros(64, 32)), lambda x, _: [x.T]),
}
WORKLOADS = {f"test/cases/{name}": case for name, case in CASES.items()} | {
    f"benchmarks/kernels/{name}": kernel for name, kernel in KERNELS.items()
}


def fresh(arguments):
    return [array.copy() if array.flags.contiguous else array for array in arguments]


@pytest.mark.parametrize("opt_level", [0, 1, 2])
@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", WORKLOADS)
def test_result_is_right_and_check_is_clean(repository, name, chip, opt_level):
    workload = WORKLOADS[name](chip) if callable(WORKLOADS[name]) else WORKLOADS[name]
    expected = workload.model(*fresh(workload.arguments))
    results = []

    def run(program, device):
        for kernel in program.kernels.values():
            results.append(arguments := fresh(workload.arguments))
            if workload.threads is None:
                program.run("main", *arguments, device=device)
                return
            kernel.launch(
                *arguments,
                grid=(workload.blocks, 1, 1),
                block=(workload.threads, 1, 1),
                dynamic_shared_bytes=workload.dynamic_bytes,
                device=device,
            )

    seed = None if opt_level == 1 else opt_level
    findings = findings_of(repository / f"{name}.mlir", chip, run, opt_level, seeds=[seed])
    assert list(map(str, findings)) == []
    assert results
    for arguments in results:
        for result, wanted in zip(arguments[-len(expected) :], expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=0, atol=workload.tolerance)


def test_every_file_has_a_workload(repository):
    folders = ("test/cases", "benchmarks/kernels")
    files = {
        f"{folder}/{file.stem}"
        for folder in folders
        for file in (repository / folder).glob("*.mlir")
    }
    too_large = {"test/cases/index-past-32-bits", "test/cases/shared-over-device-limit"}
    assert files - too_large == set(WORKLOADS)
