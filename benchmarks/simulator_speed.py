"""Times the simulator and `check`, beside Triton's interpreter and a C compiler."""

import argparse
import ctypes
import multiprocessing
import os
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import lowerdeck
from lowerdeck.driver.checking import Checker
from lowerdeck.files import Source
from lowerdeck.simulator import DEFAULT_STEP_LIMIT

KERNELS = Path(__file__).parent / "kernels"
AXPY_SIZE = 1 << 20
MATMUL_SIZE = 128
TRITON_BLOCK = 1024
REPEATS = 3
C_AXPY = """void axpy(float *x, float *y, long n) {
  for (long i = 0; i < n; i++) y[i] = 2.5f * x[i] + y[i];
}"""


def seconds(action: Callable[[], object], repeats: int = REPEATS) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def simulate(name: str, shape: tuple[int, ...], chip: str) -> tuple[float, float, float, float]:
    """The seconds of a first run, of a later one and of a check, and the peak memory in MB."""
    is_axpy = len(shape) == 1
    arrays = list(np.random.default_rng(0).random((2 if is_axpy else 3, *shape), np.float32))
    expected = 2.5 * arrays[0] + arrays[1] if is_axpy else arrays[0] @ arrays[1]
    checker = Checker([None], DEFAULT_STEP_LIMIT)
    program = checker.compile(Source.of(KERNELS / f"{name}.mlir"), chip)

    def run(program: lowerdeck.Program = program, device: Any = "sim") -> None:
        program.run("main", *arrays, device=device)

    first = seconds(run, repeats=1)
    np.testing.assert_allclose(arrays[-1], expected, rtol=1e-5)
    repeats = REPEATS if shape[0] in (AXPY_SIZE, MATMUL_SIZE) else 1
    later = seconds(run, repeats)
    checked = seconds(lambda: checker.findings(program, run), repeats)
    return first, later, checked, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def triton_interpreter() -> float:
    os.environ["TRITON_INTERPRET"] = "1"
    global tl  # Triton looks for its language among a kernel's globals.
    import torch
    import triton
    import triton.language as tl

    def axpy(x: Any, y: Any, size: Any, block: tl.constexpr) -> None:
        index = tl.program_id(0) * block + tl.arange(0, block)
        inside = index < size
        tl.store(y + index, 2.5 * tl.load(x + index, inside) + tl.load(y + index, inside), inside)

    kernel = triton.jit(axpy)[(AXPY_SIZE // TRITON_BLOCK,)]
    x, y = torch.rand(AXPY_SIZE), torch.rand(AXPY_SIZE)
    expected = 2.5 * x + y
    kernel(x, y, AXPY_SIZE, TRITON_BLOCK)
    torch.testing.assert_close(y, expected)
    return seconds(lambda: kernel(x, y, AXPY_SIZE, TRITON_BLOCK))


def native_code() -> tuple[float, float]:
    """The seconds to compile a bare axpy, with no bounds checks and no threads, and to run it."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["cc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", f"{folder}/axpy.so"]
        compiling = seconds(lambda: subprocess.run(command, input=C_AXPY, text=True, check=True))
        axpy = ctypes.CDLL(command[-1]).axpy
    x, y = np.ones((2, AXPY_SIZE), np.float32)
    return compiling, seconds(lambda: axpy(x.ctypes, y.ctypes, ctypes.c_long(AXPY_SIZE)))


def in_new_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="sm_90", metavar="CHIP")
    parser.add_argument("--no-peers", action="store_true", help="leave out Triton and C")
    args = parser.parse_args()
    print("| Kernel | Size | First run s | Later runs s | Check s | Check / run | Peak MB |")
    print("|---|---|---|---|---|---|---|")
    for name, shape in [
        ("axpy_f32", (AXPY_SIZE,)),
        ("axpy_f32", (10 * AXPY_SIZE,)),
        ("matmul_tiled_f32", (MATMUL_SIZE,) * 2),
        ("matmul_tiled_f32", (288,) * 2),  # Over ten times the multiplications.
    ]:
        first, later, checked, megabytes = in_new_process(simulate, name, shape, args.target)
        size = f"{shape[0]:,}" + ("^3" if len(shape) > 1 else "")
        times = f"{first:.3f} | {later:.3f} | {checked:.3f} | {checked / later:.1f}"
        print(f"| {name} | {size} | {times} | {megabytes:.0f} |", flush=True)
    if not args.no_peers:
        print(
            f"\nTriton's interpreter on the first axpy: {in_new_process(triton_interpreter):.3f} s"
        )
        print("C on the first axpy: {:.3f} s to compile, {:.4f} s to run".format(*native_code()))


if __name__ == "__main__":
    main()
