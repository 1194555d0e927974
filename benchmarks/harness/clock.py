"""Wall time on the host."""

from __future__ import annotations

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path


def median_milliseconds(calls: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """The calls take turns, after one run each to warm up, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats + 1):
        for call, samples in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            samples.append(1e3 * (time.perf_counter() - start))
    return [statistics.median(samples[1:]) for samples in times]


def command(*words: str | Path, env: dict[str, str] | None = None) -> Callable[[], object]:
    return partial(subprocess.run, words, env=env, check=True, stdout=subprocess.DEVNULL)
