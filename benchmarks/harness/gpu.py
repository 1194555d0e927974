"""Making data on the GPU, and timing work there. Importing this imports PyTorch."""

from __future__ import annotations

import math
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from harness.workloads import Random
from lowerdeck.runtime.elements import element_of, get_element

_BATCH_MICROSECONDS = 2000
_MAX_BATCH = 50
_ROUNDS = 7


def to_gpu(inputs: Sequence[Any], *, misaligned: bool = False) -> list[Any]:
    """The same values on each call. Misaligned arrays lie one element into their allocation."""
    generator = torch.Generator("cuda").manual_seed(0)

    def empty(shape: Sequence[int], element: str) -> Any:
        dtype = getattr(torch, get_element(element).numpy_name)
        storage = torch.empty(math.prod(shape) + misaligned, dtype=dtype, device="cuda")
        return storage[int(misaligned) :].view(shape)

    def place(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            tensor = empty(item.shape, element_of(item.dtype).name)
            data = torch.from_numpy(item.ravel().view(np.uint8))
            tensor.view(-1).view(torch.uint8).copy_(data)
            return tensor
        if not isinstance(item, Random):
            return item
        tensor = empty(item.shape, item.element)
        fill = tensor.uniform_ if tensor.is_floating_point() else tensor.random_
        return fill(item.low, item.high, generator=generator)

    return [place(item) for item in inputs]


def agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    if not isinstance(ours, torch.Tensor):
        return True
    if tolerance and ours.is_floating_point():
        return bool(torch.allclose(ours, theirs, tolerance, tolerance))
    return bool(torch.equal(ours, theirs))


def device_microseconds(*contenders: Callable[[], object]) -> list[float]:
    """The median time of one call of each. They take turns, so a drifting clock favours none.

    Calls are replayed from a CUDA graph, which leaves out the host's cost of launching them.
    """
    estimates = [_time(_capture(call, 1)) for call in contenders]
    counts = [max(1, min(_MAX_BATCH, int(_BATCH_MICROSECONDS / time))) for time in estimates]
    batches = list(map(_capture, contenders, counts))
    rounds = [list(map(_time, batches)) for _ in range(_ROUNDS)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return [median / count for median, count in zip(medians, counts, strict=True)]


def copy_bandwidth() -> float:
    """Bytes read and written in a second by a 1 GiB copy within the GPU."""
    source, destination = to_gpu([Random((1 << 28,), "f32")] * 2)
    times = [_time(lambda: destination.copy_(source)) for _ in range(_ROUNDS)]
    return float(2 * source.nbytes / statistics.median(times) * 1e6)


def _capture(call: Callable[[], object], count: int) -> Callable[[], object]:
    call()  # Loading code cannot be captured.
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin(capture_error_mode="relaxed")
        for _ in range(count):
            call()
        graph.capture_end()
    return lambda: graph.replay()


def _time(queue: Callable[[], object]) -> float:
    start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    queue()  # The GPU is busy with this while the timed run is queued.
    start.record()
    queue()
    stop.record()
    stop.synchronize()
    return float(start.elapsed_time(stop) * 1000)
