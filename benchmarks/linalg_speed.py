"""Times the linalg workloads on an NVIDIA GPU, beside IREE, PyTorch and torch.compile.

Each result is checked against PyTorch's. The last column compares a contraction with the cuBLAS
or cuDNN call alone, and any other workload with a copy of as many bytes.
"""

from __future__ import annotations

import argparse
import statistics
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import torch

import lowerdeck
from linalg_peers import compile_with_iree, gpu_microseconds, iree_call
from linalg_workloads import TUNED, UNTUNED, Workload

PEERS = ("iree", "torch", "torch.compile")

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


def print_table(
    workloads: Sequence[Workload], options: argparse.Namespace, bandwidth: float
) -> None:
    def print_row(*cells: str) -> None:
        print("|", " | ".join(cells), "|", flush=True)

    with ThreadPoolExecutor() as pool:
        compile_peer = compile_with_iree if "iree" in options.peers else lambda _: None
        modules = list(pool.map(compile_peer, [workload.path for workload in workloads]))
    print_row("Workload", "lowerdeck µs", *(f"{peer} µs" for peer in options.peers), "Speed")
    print_row(*["---"] * (3 + len(options.peers)))
    rows = []
    for workload, module in zip(workloads, modules, strict=True):
        rows.append(row := measure(workload, options, module, bandwidth))
        times = (f"{row.peers[p]:.1f}" if p in row.peers else "fails" for p in options.peers)
        print_row(row.name, f"{row.ours:.1f}", *times, row.share)
    ratios = ([row.peers[p] / row.ours for row in rows if p in row.peers] for p in options.peers)
    means = (f"{statistics.geometric_mean(each):.2f}x" if each else "" for each in ratios)
    print_row("Our speed-up, geometric mean", "", *means, "")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only workloads with one of these in their path")
    parser.add_argument("--target", default="sm_90a")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--schedule", default="", help="overrides for every kernel's schedule")
    options = parser.parse_args()

    torch.backends.cudnn.allow_tf32 = False
    bandwidth = copy_bytes_per_microsecond()
    print(f"{torch.cuda.get_device_name()}; a copy moves {bandwidth / 1e6:.2f} TB/s\n")
    for group in (TUNED, UNTUNED):
        chosen = [w for w in group if any(word in w.file for word in options.words or [""])]
        if chosen:
            print_table(chosen, options, bandwidth)


if __name__ == "__main__":
    main()
