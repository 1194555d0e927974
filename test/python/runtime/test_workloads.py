"""The benchmarks' kernels give their NumPy models' answers, however their arguments lie."""

import numpy as np
import pytest
from runtime.targets_under_test import on_every_machine

from harness.workloads import BENCHMARKS, find_workloads

WORKLOADS = {
    workload.name: workload
    for workload in find_workloads(sorted(BENCHMARKS.glob("*/*.mlir")))
    if workload.source.with_suffix(".py").exists()
}


def running_main_on(arguments):
    return lambda program, device: program.run("main", *arguments, device=device)


@pytest.mark.parametrize(
    ("opt_level", "size", "misaligned"),
    [
        (0, "odd", False),
        (1, "odd", True),
        (2, "small", False),
        (2, "odd", False),
        (2, "small", True),
    ],
    ids=["O0-odd", "O1-odd-misaligned", "O2-small", "O2-odd", "O2-small-misaligned"],
)
@on_every_machine
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_result_is_right(name, machine, opt_level, size, misaligned):
    workload = WORKLOADS[name]
    arguments = workload.arguments(size, misaligned=misaligned)
    expected = workload.expected(arguments)
    machine.check(workload.source, opt_level, running_main_on(arguments))
    assert workload.differences(arguments, expected) == []


def sharing_a_row(x, out):
    """`out` starts on the last row of `x`; a stencil never writes its own first row."""
    both = np.concatenate([x, out[1:]])
    return both[: len(x)], both[len(x) - 1 :]


def scales_within_the_values(q, scale, out):
    q[1::2] &= 0x3F  # Keeps every scale finite.
    return q, q.view(np.float16)[: len(scale)], out


def transposed_in_place(x, out):
    tile = x[:32, :32].copy()
    return tile, tile


# Overlaps that leave each kernel free of races.
OVERLAPS = {
    "axpy_f32": lambda x, y: (y, y),
    "bias_relu_f16": lambda x, bias, out: (x, bias, x),
    "dequantize_i8": scales_within_the_values,
    "histogram_i32": lambda data, bins: (bins.view(np.int8)[:0], bins),
    "matmul_loops_f32": lambda a, b, c: (a, a, c),
    "matmul_tiled_f32": lambda a, b, c: (a, a, c),
    "partitioned_copy_f16": lambda x, out: (x, x),
    "rmsnorm_f16": lambda x, w, out: (x, w, x),
    "stencil_f32": sharing_a_row,
    "transpose_tiled_f32": transposed_in_place,
}


@on_every_machine
@pytest.mark.parametrize("name", OVERLAPS)
def test_arguments_may_overlap(name, machine):
    workload = WORKLOADS[name]
    arguments = OVERLAPS[name](*workload.arguments("small"))
    expected = workload.expected(arguments)
    machine.check(workload.source, 2, running_main_on(arguments))
    assert workload.differences(arguments[-1:], expected[-1:]) == []
