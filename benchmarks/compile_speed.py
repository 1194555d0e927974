"""Times compilation beside `mlir-opt`: from the library, from the command line and at scale."""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import lowerdeck
from harness import generated
from harness.clock import command, median_milliseconds
from harness.upstream import Upstream

KERNELS = sorted(Path(__file__).with_name("kernels").glob("*.mlir"))
AXPY = KERNELS[0]
CORES = len(os.sched_getaffinity(0))
GROWTH = {
    "kernels": (generated.many_kernels, (10, 100, 1000)),
    "ops in a kernel": (generated.many_ops, (1000, 10_000, 100_000)),
    "workgroup buffers": (generated.many_buffers, (10, 100, 1000)),
}


def table_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table_head(title: str, *cells: str) -> None:
    print(f"\n{title}\n")
    table_row(*cells)
    print("|---" * len(cells) + "|")


def first_entry(source: Path, chip: str, opt_level: int) -> bytes:
    """What a first launch with aligned arguments waits for."""
    program = lowerdeck.compile(source, chip, opt_level)
    return program.code.image(program.specs[0].entries[0].symbol)


def every_entry(source: Path | str, chip: str, opt_level: int = 2) -> object:
    program = lowerdeck.compile(source, chip, opt_level)
    return program.assembly if program.target.dialect == "nvvm" else program.binary


def library(mlir_opt: str, repeats: int) -> None:
    for chip in ("sm_90", "gfx942"):
        columns = ("mlir-opt ms", "-O1 ms", "-O2 ms", "-O2, every entry ms")
        table_head(f"Warm library, {chip}", "Kernel", *columns)
        upstream, ratios = Upstream(chip, mlir_opt), []
        for source in KERNELS:
            calls = [
                partial(upstream.run, source),
                partial(first_entry, source, chip, 1),
                partial(first_entry, source, chip, 2),
                partial(every_entry, source, chip),
            ]
            peer, *ours = median_milliseconds(calls, repeats)
            ratios.append([peer / each for each in ours])
            table_row(source.stem, *(f"{each:.0f}" for each in (peer, *ours)))
        means = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        table_row("Speed-up, geometric mean", "", *(f"{mean:.2f}x" for mean in means))


def command_line(mlir_opt: str, repeats: int) -> None:
    table_head("Command line, sm_90", "Job", "Peer", "Peer ms", "lowerdeck ms", "Speed-up")
    upstream = Upstream("sm_90", mlir_opt)
    compile_ = ("lowerdeck", "compile", "--target", "sm_90")
    importing = command(sys.executable, "-c", "from iree.compiler import ir; ir.Context()")

    def compare(job: str, peer_name: str, peer: object, ours: object, repeats: int) -> None:
        theirs, mine = median_milliseconds([peer, ours], repeats)
        table_row(job, peer_name, f"{theirs:.0f}", f"{mine:.0f}", f"{theirs / mine:.2f}x")

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(CORES) as pool:
        hit = command(*compile_, "-O2", AXPY, env={**os.environ, "LOWERDECK_CACHE": folder})
        compare("Cache hit, axpy", "mlir-opt", partial(upstream.run, AXPY), hit, repeats)
        for level in ("-O1", "-O2"):
            cold = command(*compile_, level, AXPY)
            compare(f"Cold, axpy, {level}", "Importing the bindings", importing, cold, repeats)
        files = [Path(folder, f"{number}.mlir") for number in range(200)]
        for number, file in enumerate(files):
            file.write_text(f"// {number}\n{KERNELS[number % len(KERNELS)].read_text()}")
        compare(
            f"200 files, -O1, {CORES} cores",
            "mlir-opt",
            lambda: list(pool.map(upstream.run, files)),
            command(*compile_, "-O1", "-o", f"{folder}/out", *files),
            max(repeats // 3, 1),
        )


def cost(source: str, opt_level: int) -> tuple[float, float]:
    """Seconds, and MiB of peak memory beyond that of a compiler that is warm."""
    every_entry(generated.many_buffers(2), "sm_90", opt_level)
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    every_entry(source, "sm_90", opt_level)
    seconds = time.perf_counter() - start
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def growth(mlir_opt: str, repeats: int) -> None:
    columns = ("Seconds", "Times the row above", "MiB", "mlir-opt seconds")
    table_head("Growth, sm_90, -O2, every entry", "Input", *columns)
    for name, (generate, sizes) in GROWTH.items():
        previous = None
        for size in sizes:
            measure = partial(cost, generate(size), 2)
            seconds, mib = lowerdeck.Isolation(pass_timeout=0).call(measure)
            with tempfile.NamedTemporaryFile("w", suffix=".mlir") as file:
                file.write(generate(size))
                file.flush()
                start = time.perf_counter()
                try:
                    Upstream("sm_90", mlir_opt).run(Path(file.name))
                    peer = f"{time.perf_counter() - start:.2f}"
                except lowerdeck.Error:
                    peer = "refused"
            ratio = f"{seconds / previous:.1f}" if previous else ""
            table_row(f"{size:,} {name}", f"{seconds:.2f}", ratio, f"{mib:.0f}", peer)
            previous = seconds


def main() -> None:
    sections = {section.__name__: section for section in (library, command_line, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sections, help="one table instead of all")
    parser.add_argument("--mlir-opt", default="mlir-opt", help="upstream's mlir-opt")
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    os.environ["LOWERDECK_CACHE"] = "off"
    for name, section in sections.items():
        if options.only in (None, name):
            section(options.mlir_opt, options.repeats)


if __name__ == "__main__":
    main()
