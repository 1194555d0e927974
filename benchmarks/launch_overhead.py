"""Times one launch from Python, beside Triton's, on tensors too small to keep a GPU busy."""

from __future__ import annotations

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import torch
import triton
import triton.language as tl

import lowerdeck
from harness.workloads import BENCHMARKS
from lowerdeck.files import write_atomically
from lowerdeck.runtime.cuda import open_gpu

SIZE, BLOCK = 1024, 256
CALLS, ROUNDS = 500, 15
"""Few enough calls in a round that the driver's queue never fills."""
DISTINCT_TENSORS = 2000


@triton.jit  # type: ignore[untyped-decorator]
def triton_axpy(x, y, n, block: tl.constexpr):  # type: ignore[no-untyped-def]
    i = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + i, 2.5 * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


def microseconds(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the measurements")
    args = parser.parse_args()

    gpu = open_gpu(0)
    program = lowerdeck.compile(BENCHMARKS / "kernels" / "axpy_f32.mlir", gpu.chip)
    kernel, grid, block = program.kernels["axpy"], (SIZE // BLOCK, 1, 1), (BLOCK, 1, 1)
    x, y = torch.rand(SIZE, device="cuda"), torch.rand(SIZE, device="cuda")
    fresh = itertools.cycle(torch.rand(DISTINCT_TENSORS, SIZE, device="cuda").unbind())
    matmul = lowerdeck.compile(BENCHMARKS / "linalg/untuned/matmul_small_f16.mlir", "sm_90a")
    a, b = (torch.rand(p.shape, device="cuda").half() for p in matmul.functions["main"].parameters)
    contenders: dict[str, Callable[[], object]] = {
        "Triton": lambda: triton_axpy[grid](x, y, SIZE, BLOCK),
        "kernel.launch": lambda: kernel.launch(x, y, grid=grid, block=block),
        "prepared launch": kernel.prepare(x, y, grid=grid, block=block),
        "program.run": lambda: program.run("main", x, y),
        "Triton, new addresses": lambda: triton_axpy[grid](x, next(fresh), SIZE, BLOCK),
        "kernel.launch, new addresses": lambda: kernel.launch(
            x, next(fresh), grid=grid, block=block
        ),
        "torch.matmul": lambda: a @ b,
        "program.run, matmul": lambda: matmul.run("main", a, b),
    }
    expected = y + 2.5 * x * 4
    for call in contenders.values():
        call()
    torch.testing.assert_close(y, expected)

    rounds = [[microseconds(call) for call in contenders.values()] for _ in range(ROUNDS)]
    medians = dict(zip(contenders, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    print(gpu.name)
    for name, median in medians.items():
        print(f"{name:30}{median:7.2f} us{median / medians['Triton']:7.2f} of Triton")
    if args.json:
        write_atomically(args.json, json.dumps({"gpu": gpu.name, "us": medians}, indent=2) + "\n")


if __name__ == "__main__":
    main()
