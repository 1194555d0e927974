"""Times the linalg workloads on an NVIDIA GPU, beside IREE, PyTorch and torch.compile.

Each result is checked against PyTorch's. The last column compares a contraction with the cuBLAS
or cuDNN call alone, and any other workload with a copy of as many bytes.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context

import torch
import torch._inductor.config

import lowerdeck
from linalg_peers import compile_with_iree, gpu_microseconds, iree_call
from linalg_workloads import TUNED, UNTUNED, Workload
from lowerdeck.files import write_atomically

PEERS = ("iree", "torch", "torch.compile")

_WORKERS = 14
"""Each holds one workload's tensors on the GPU."""
_COPY_BYTES = 1 << 28
_TOLERANCE = {torch.float32: 2e-3, torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.int64: 0}
"""Relative to the largest element. PyTorch rounds between its ops, and we do not."""


@dataclass(frozen=True)
class Row:
    name: str
    ours: float
    peers: dict[str, float]
    share: str


def copy_bytes_per_microsecond() -> float:
    source = torch.randint(256, (_COPY_BYTES,), dtype=torch.uint8, device="cuda")
    return 2 * _COPY_BYTES / gpu_microseconds(partial(torch.empty_like(source).copy_, source))


def check(name: str, actual: torch.Tensor, expected: torch.Tensor) -> None:
    error = (actual.double() - expected.double()).abs().max() / expected.abs().max()
    if not error <= _TOLERANCE[actual.dtype]:
        sys.exit(f"{name}: the result differs from PyTorch's by {error:.2g} of its largest element")


def measure(
    workload: Workload, options: argparse.Namespace, iree_module: bytes | None, bandwidth: float
) -> Row:
    program = lowerdeck.compile(workload.path, options.target, schedule=options.schedule)
    inputs = workload.inputs(program.functions["main"].parameters)
    ours = partial(program.run, "main", *inputs)
    result = torch.from_dlpack(ours()[0])
    check(workload.name, result, workload.in_torch(*inputs))

    calls: dict[str, Callable[[], object]] = {}
    if iree_module is not None:
        calls["iree"] = iree_call(iree_module, inputs)
    if "torch" in options.peers:
        calls["torch"] = partial(workload.in_torch, *inputs)
    if "torch.compile" in options.peers:
        calls["torch.compile"] = partial(torch.compile(workload.in_torch, dynamic=False), *inputs)
    time = gpu_microseconds(ours)
    if workload.vendor_product is not None:
        library = gpu_microseconds(partial(workload.vendor_product, *inputs))
        share = f"{library / time:.0%} of the library"
    else:
        moved = sum(tensor.nbytes for tensor in (*inputs, result))
        share = f"{moved / time / bandwidth:.0%} of a copy"
    return Row(workload.name, time, {p: gpu_microseconds(c) for p, c in calls.items()}, share)


def warm_torch_compile(file: str, target: str) -> None:
    """Fills the disk cache, in a worker. Autotuning waits until the GPU is quiet."""
    torch._inductor.config.autotune_local_cache = False
    workload = next(each for each in TUNED + UNTUNED if each.file == file)
    parameters = lowerdeck.compile(workload.path, target, opt_level=0).functions["main"].parameters
    torch.compile(workload.in_torch, dynamic=False)(*workload.inputs(parameters))


def compile_peers(workloads: Sequence[Workload], options: argparse.Namespace) -> dict[str, bytes]:
    """Does the peers' slow compiling on every core. Returns IREE's modules, by workload."""
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with ProcessPoolExecutor(_WORKERS, mp_context=get_context("spawn")) as pool:
        for_torch = workloads if "torch.compile" in options.peers else []
        for_iree = workloads if "iree" in options.peers else []
        warmed = [pool.submit(warm_torch_compile, each.file, options.target) for each in for_torch]
        with ThreadPoolExecutor() as threads:
            modules = list(threads.map(compile_with_iree, [each.path for each in for_iree]))
        for future in warmed:
            future.result()
    return {each.name: module for each, module in zip(for_iree, modules, strict=True) if module}


def table(rows: Iterable[Row], peers: Sequence[str]) -> Iterator[str]:
    def line(*cells: str) -> str:
        return f"| {' | '.join(cells)} |"

    yield line("Workload", "lowerdeck µs", *(f"{peer} µs" for peer in peers), "Speed")
    yield line(*["---"] * (3 + len(peers)))
    ratios: dict[str, list[float]] = {peer: [] for peer in peers}
    for row in rows:
        times = (f"{row.peers[peer]:.1f}" if peer in row.peers else "fails" for peer in peers)
        yield line(row.name, f"{row.ours:.1f}", *times, row.share)
        for peer, time in row.peers.items():
            ratios[peer].append(time / row.ours)
    means = (f"{statistics.geometric_mean(each):.2f}x" if each else "" for each in ratios.values())
    yield line("Our speed-up, geometric mean", "", *means, "")


def report(options: argparse.Namespace) -> Iterator[str]:
    groups = [
        [each for each in group if any(word in each.file for word in options.words or [""])]
        for group in (TUNED, UNTUNED)
    ]
    modules = compile_peers([each for group in groups for each in group], options)
    bandwidth = copy_bytes_per_microsecond()
    yield f"{torch.cuda.get_device_name()}; a copy moves {bandwidth / 1e6:.2f} TB/s"
    for group in filter(None, groups):
        rows = (measure(each, options, modules.get(each.name), bandwidth) for each in group)
        yield ""
        yield from table(rows, options.peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only workloads with one of these in their path")
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--schedule", default="", help="overrides for every kernel's schedule")
    parser.add_argument("-o", "--output", help="also write the tables to this Markdown file")
    options = parser.parse_args()

    lines = []
    for line in report(options):
        print(line, flush=True)
        lines.append(f"{line}\n")
    if options.output:
        write_atomically(options.output, "".join(lines))


if __name__ == "__main__":
    main()
