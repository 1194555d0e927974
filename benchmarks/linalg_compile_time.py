"""Times compiling each linalg workload to PTX, beside `iree-compile`, with the cache off."""

from __future__ import annotations

import argparse
import os
from functools import partial
from pathlib import Path

import lowerdeck
from harness.clock import command, median_milliseconds

IREE_FLAGS = (
    "--iree-hal-target-device=cuda",
    "--iree-cuda-target=sm_80",  # Its newest. The driver compiles that PTX for later GPUs.
    "--iree-opt-level=O3",
)


def in_this_process(path: Path, target: str) -> str:
    return lowerdeck.compile(path, target).assembly


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    os.environ["LOWERDECK_CACHE"] = "off"

    print("| Workload | iree-compile ms | Warm process ms | Command ms |\n|---|---|---|---|")
    for path in sorted(Path(__file__).with_name("linalg").glob("*.mlir")):
        calls = (
            command("iree-compile", path, *IREE_FLAGS),
            partial(in_this_process, path, options.target),
            command("lowerdeck", "compile", path, "--target", options.target),
        )
        peer, *ours = median_milliseconds(calls, options.repeats)
        cells = " | ".join(f"{each:.0f} ({peer / each:.1f}x)" for each in ours)
        print(f"| {path.stem} | {peer:.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
