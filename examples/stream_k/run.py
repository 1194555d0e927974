"""Runs the stream-K matmul many times, and compares each result with NumPy's.

On the simulator each run has another shuffled schedule.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np

import lowerdeck
from lowerdeck.simulator.device import Simulator


def count_wrong_runs(program: lowerdeck.Program, device: str, runs: int) -> int:
    wrong = 0
    for seed in range(runs):
        # Sums of small integers are exact in any order, so any difference is a fault.
        random = np.random.default_rng(seed)
        a = random.integers(-8, 9, (64, 256)).astype(np.float32)
        b = random.integers(-8, 9, (256, 64)).astype(np.float32)
        c = np.full((64, 64), np.nan, np.float32)
        program.run("main", a, b, c, device=Simulator(seed=seed) if device == "sim" else device)
        wrong += not np.array_equal(c, a @ b)
    return wrong


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).parent / "matmul.mlir")
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("--device", choices=("sim", "cuda"), default="sim")
    parser.add_argument("--runs", type=int, default=10)
    args = parser.parse_args()
    wrong = count_wrong_runs(lowerdeck.compile(args.file, args.target), args.device, args.runs)
    print(f"{args.runs - wrong} of {args.runs} runs are exact")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
