"""Checks and times kernels from lowerdeck and from upstream MLIR, in one run on one GPU.

Both must give the NumPy model's answer at the small and odd sizes, and each other's at every size
that is timed. It needs PyTorch, and upstream's mlir-opt or the PTX that it made.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import lowerdeck
from harness.chart import speedup_chart
from harness.upstream import Upstream
from harness.workloads import BENCHMARKS, Workload, find_workloads
from lowerdeck.files import write_atomically
from lowerdeck.tools.reporting import run_command

_CHECKED_SIZES = ("small", "odd")


@dataclass(frozen=True)
class Measurement:
    workload: str
    size: str
    upstream_us: float
    lowerdeck_us: float
    speedup: float
    share_of_copy_bandwidth: float | None

    def __str__(self) -> str:
        share = self.share_of_copy_bandwidth
        return (
            f"{self.workload:26}{self.size:11}{self.upstream_us:12.1f}{self.lowerdeck_us:14.1f}"
            f"{self.speedup:9.2f}x{'' if share is None else f'{share:.0%}':>9}"
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("paths", nargs="*", type=Path, default=[BENCHMARKS / "kernels"], help="files or folders")
    add("--target", default="sm_90a", help="the GPU's chip (default: sm_90a)")
    add("-O", dest="opt_level", type=int, choices=(0, 1, 2), default=2)
    add("--sizes", default="large", help="names from the models, with commas (default: large)")
    add("--misaligned", action="store_true", help="shift each array by one element")
    add("--mlir-opt", default="mlir-opt", help="upstream's mlir-opt")
    add("--upstream-ptx", type=Path, metavar="FOLDER", help="keep upstream's PTX here")
    add("--compile-only", action="store_true", help="only fill that folder; needs no GPU")
    add("--json", type=Path, metavar="FILE", help="write the measurements")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the first size's speed-ups")
    return parser.parse_args()


def check_against_model(workload: Workload, programs: dict[str, lowerdeck.Program]) -> None:
    for name, program in programs.items():
        for size in _CHECKED_SIZES:
            arguments = workload.arguments(size)
            expected = workload.expected(arguments)
            program.run("main", *arguments, device="cuda")
            if differences := workload.differences(arguments, expected):
                raise lowerdeck.Error(f"{name} is wrong at the {size} size: {differences[0]}")


def measure(
    workload: Workload, upstream: Upstream, bandwidth: float, args: argparse.Namespace
) -> list[Measurement]:
    from harness import gpu

    theirs = upstream.program(workload.source)
    ours = lowerdeck.compile(workload.source, args.target, args.opt_level)
    check_against_model(workload, {"upstream": theirs, "lowerdeck": ours.specialised_at_any_size()})
    measurements = []
    for size in (size for size in args.sizes.split(",") if size in workload.sizes):
        results = [gpu.to_gpu(workload.inputs(size), misaligned=args.misaligned) for _ in range(2)]
        theirs.run("main", *results[0])
        ours.run("main", *results[1])
        if not all(map(partial(gpu.agree, tolerance=workload.tolerance), *results)):
            raise lowerdeck.Error(f"lowerdeck and upstream disagree at the {size} size")
        before, after = gpu.device_microseconds(
            *(partial(program.run, "main", *results[0]) for program in (theirs, ours))
        )
        moved = workload.bytes_moved(size)
        share = None if moved is None else moved / after * 1e6 / bandwidth
        measurements.append(Measurement(workload.name, size, before, after, before / after, share))
    return measurements


def main() -> int:
    args = parse_arguments()
    workloads = find_workloads(args.paths)
    upstream = Upstream(args.target, args.mlir_opt, args.upstream_ptx)
    if args.compile_only:
        for workload in workloads:
            upstream.assembly(workload.source)
        return 0

    from lowerdeck.runtime.cuda import open_gpu

    card = open_gpu(0).name
    from harness import gpu

    bandwidth = gpu.copy_bandwidth()
    print(f"{card}; a copy moves {bandwidth / 1e9:.0f} GB/s")
    print(f"{'workload':26}{'size':11}{'upstream us':>12}{'lowerdeck us':>14}  speed-up  of copy")
    measurements, failures = [], {}
    for workload in workloads:
        try:
            for measurement in measure(workload, upstream, bandwidth, args):
                measurements.append(measurement)
                print(measurement, flush=True)
        except lowerdeck.Error as error:
            failures[workload.name] = str(error)
            print(f"{workload.name:26}FAILED: {error}", flush=True)

    speedups: dict[str, dict[str, float]] = {}
    for measurement in measurements:
        speedups.setdefault(measurement.size, {})[measurement.workload] = measurement.speedup
    means = {size: statistics.geometric_mean(each.values()) for size, each in speedups.items()}
    for size, mean in means.items():
        print(f"{'geometric mean':26}{size:11}{mean:35.2f}x")
    if args.json:
        report = {
            "gpu": card,
            "copy_bytes_per_second": bandwidth,
            "measurements": [asdict(measurement) for measurement in measurements],
            "geometric_means": means,
            "failures": failures,
        }
        write_atomically(args.json, json.dumps(report, indent=2) + "\n")
    if args.chart and not failures:
        size, title = next(iter(means)), f"Speed-up over upstream MLIR on an {card}"
        write_atomically(args.chart, speedup_chart(title, speedups[size], means[size]))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(run_command(main))
