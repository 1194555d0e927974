"""Workloads: `NAME.mlir` with a host function `main`, and its NumPy model `NAME.py` beside it.

A model defines:

| Name | Meaning |
|---|---|
| `SIZES` | Arguments for `inputs` by name: at least `small`, `odd` and `large` |
| `inputs(*size)` | The arguments of `main`: each a `Random`, a NumPy array or a number |
| `reference(*arguments)` | What `main` does, in place, on NumPy arrays |
| `TOLERANCE` | Optional: the absolute and relative error allowed; 0 by default |
| `bytes_moved(*size)` | Optional: the least traffic, where memory bandwidth is the limit |
"""

from __future__ import annotations

import runpy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lowerdeck.runtime.comparison import Tolerance, compare
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.values import Array, aligned_empty

BENCHMARKS = Path(__file__).parents[1]


@dataclass(frozen=True)
class Random:
    """An array whose values are uniform from `low` up to, but not including, `high`."""

    shape: tuple[int, ...]
    element: str
    low: float = -1
    high: float = 1

    def draw(self, random: np.random.Generator) -> Array:
        element = get_element(self.element)
        if element.kind == "integer":
            return random.integers(int(self.low), int(self.high), self.shape).astype(element.dtype)
        return random.uniform(self.low, self.high, self.shape).astype(element.dtype)


@dataclass(frozen=True)
class Workload:
    source: Path

    @property
    def name(self) -> str:
        return self.source.stem

    @cached_property
    def model(self) -> dict[str, Any]:
        return runpy.run_path(str(self.source.with_suffix(".py")))

    @property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        return dict(self.model["SIZES"])

    @property
    def tolerance(self) -> float:
        return float(self.model.get("TOLERANCE", 0))

    def bytes_moved(self, size: str) -> int | None:
        count = self.model.get("bytes_moved")
        return None if count is None else int(count(*self.sizes[size]))

    def inputs(self, size: str) -> list[Any]:
        return list(self.model["inputs"](*self.sizes[size]))

    def arguments(self, size: str, *, seed: int = 0, misaligned: bool = False) -> list[Any]:
        """Host arrays that are aligned as a GPU's are, or else lie one element past that."""
        random = np.random.default_rng(seed)
        drawn = [item.draw(random) if hasattr(item, "draw") else item for item in self.inputs(size)]
        return [_placed(a, int(misaligned)) if isinstance(a, np.ndarray) else a for a in drawn]

    def expected(self, arguments: Sequence[Any]) -> list[Any]:
        """What `arguments` must hold after a run. Call this before the run."""
        copies = [item.copy() if isinstance(item, np.ndarray) else item for item in arguments]
        self.model["reference"](*copies)
        return copies

    def differences(self, actual: Sequence[Any], expected: Sequence[Any]) -> list[str]:
        tolerance = Tolerance(self.tolerance, self.tolerance)
        return [
            f"argument {index}: {difference}"
            for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True))
            if isinstance(theirs, np.ndarray) and (difference := compare(ours, theirs, tolerance))
        ]


def find_workloads(paths: Iterable[Path] = (BENCHMARKS / "kernels",)) -> list[Workload]:
    """Each of `paths` is a `.mlir` file, or a folder of them."""
    found = [sorted(path.glob("*.mlir")) if path.is_dir() else [path] for path in paths]
    return [Workload(source) for sources in found for source in sources]


def _placed(array: Array, shift: int) -> Array:
    placed = aligned_empty((array.size + shift,), array.dtype)[shift:].reshape(array.shape)
    placed[...] = array
    return placed
