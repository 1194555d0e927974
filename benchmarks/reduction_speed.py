"""Times `lowerdeck reduce` on a segfault of IREE's own conversion, hidden in a large module."""

from __future__ import annotations

import argparse
import random
import subprocess
import tempfile
import time
from pathlib import Path

from lowerdeck.backend.hal_target import executable_target
from lowerdeck.targets import get_target

PIPELINE = "canonicalize,cse,lower-affine,convert-scf-to-cf,iree-convert-to-nvvm,canonicalize"

_BUFFER = "memref<64xf32>"
_SHARED = "memref<64xf32, #gpu.address_space<workgroup>>"


def large_module(kernels: int, loops: int) -> str:
    """Each loop is 20 ops. One has a workgroup allocation, which the conversion cannot survive."""
    rng = random.Random(0)
    faulty = rng.randrange(kernels), rng.randrange(loops)
    lines = [
        f"module attributes {{hal.executable.target = {executable_target(get_target('sm_90'))}}} {{"
    ]
    lines.append("gpu.module @kernels {")
    for kernel in range(kernels):
        lines += [
            f"gpu.func @kernel{kernel}(%in: {_BUFFER}, %out: {_BUFFER}, %n: index) kernel {{",
            "%t = gpu.thread_id x",
            "%step = gpu.block_dim x",
            f"%sum0 = memref.load %in[%t] : {_BUFFER}",
        ]
        for loop in range(loops):
            lines += _loop(loop, rng, is_faulty=(kernel, loop) == faulty)
        lines += [f"memref.store %sum{loops}, %out[%t] : {_BUFFER}", "gpu.return", "}"]
    return "\n".join([*lines, "}", "}"])


def _loop(number: int, rng: random.Random, *, is_faulty: bool) -> list[str]:
    lines = [
        f"%sum{number + 1} = scf.for %i = %t to %n step %step "
        f"iter_args(%v0 = %sum{number}) -> f32 {{",
        f"%v1 = memref.load %in[%i] : {_BUFFER}",
    ]
    for value in range(2, 19):
        op = rng.choice(["addf", "mulf", "subf"])
        lines.append(f"%v{value} = arith.{op} %v{value - 1}, %v{rng.randrange(value)} : f32")
    if not is_faulty:
        return [*lines, "scf.yield %v18 : f32", "}"]
    return [
        *lines,
        f"%shared = memref.alloc() : {_SHARED}",
        f"memref.store %v18, %shared[%t] : {_SHARED}",
        f"%passed = memref.load %shared[%i] : {_SHARED}",
        "scf.yield %passed : f32",
        "}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=10)
    parser.add_argument("--loops", type=int, default=10, help="in each kernel")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.mlir")
        path.write_text(large_module(args.kernels, args.loops))
        start = time.perf_counter()
        command = ["lowerdeck", "reduce", str(path), "--pass-pipeline", PIPELINE, "-o", "-"]
        subprocess.run(command, check=True)
        print(f"{time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main()
