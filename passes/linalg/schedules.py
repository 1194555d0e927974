"""The schedules of everything but matrix products, and the text that overrides any schedule.

In an override, a field that is left out or zero keeps its default.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, TypeVar

from lowerdeck.errors import UsageError, unknown_name
from lowerdeck.passes.options import Configurable, option

CONTRACTION = "contraction"

_OVERRIDE = re.compile(r"\s*([\w-]+)\s*(?:\{([^{}]*)\})?\s*(?:,|$)")
_LIMITS = {
    "threads": 1024, "lanes": 1024, "vector": 16, "read": 1024, "write": 1024, "unroll": 64,
    "split": 65535,
}  # fmt: skip
_MAX_TILE = 128 * 128


@dataclass(frozen=True)
class Schedule(Configurable):
    threads: int = option(0, "Threads in a block.")

    def __post_init__(self) -> None:
        for name, size in vars(self).items():
            if not 0 <= size <= _LIMITS[name]:
                raise UsageError(f"{self.name}: {name} is from 1 to {_LIMITS[name]}, not {size}")
            if name not in ("unroll", "split") and size & (size - 1):
                raise UsageError(f"{self.name}: {name} must be a power of two, not {size}")


@dataclass(frozen=True)
class Serial(Schedule):
    """One thread for each result, which takes the remaining steps in order."""

    name = "serial"


@dataclass(frozen=True)
class Vectorized(Schedule):
    vector: int = option(0, "Elements in one access.")


@dataclass(frozen=True)
class Elementwise(Vectorized):
    """Neighbouring threads take neighbouring vectors of the output."""

    name = "elementwise"
    unroll: int = option(0, "Vectors for each thread.")


@dataclass(frozen=True)
class Transpose(Vectorized):
    """Each block turns a tile over in workgroup memory."""

    name = "transpose"
    read: int = option(0, "The tile's extent along the input's rows.")
    write: int = option(0, "The tile's extent along the output's rows.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.read * self.write > _MAX_TILE:
            raise UsageError(f"{self.name}: a tile has at most {_MAX_TILE} elements")


@dataclass(frozen=True)
class Reduction(Vectorized):
    lanes: int = option(0, "Threads that share one result.")
    unroll: int = option(0, "Vectors that each thread has in flight.")
    split: int = option(0, "Blocks that share one result; if absent, chosen at run time.")


@dataclass(frozen=True)
class Rows(Reduction):
    """Reduces along the contiguous dimension. A row that fits stays in registers."""

    name = "rows"


@dataclass(frozen=True)
class Columns(Reduction):
    """Reduces across the contiguous dimension."""

    name = "columns"


KINDS = {kind.name: kind for kind in (Elementwise, Transpose, Rows, Columns, Serial)}

_S = TypeVar("_S", bound=Schedule)


@dataclass(frozen=True)
class Overrides:
    """What a user asks for: some options of some kinds of schedule."""

    options: Mapping[str, Mapping[str, str]]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `kind{name=value ...}`, or several of them with commas between."""
        options, position = {}, 0
        while text[position:].strip():
            found = _OVERRIDE.match(text, position)
            if not found:
                raise UsageError(f"expected a schedule, `kind{{name=value ...}}`, not {text!r}")
            kind, assignments, position = found[1], found[2] or "", found.end()
            if kind in KINDS:
                KINDS[kind].from_options(assignments)
            elif kind != CONTRACTION:
                raise UsageError(unknown_name("schedule", kind, [*KINDS, CONTRACTION]))
            options[kind] = dict(item.partition("=")[::2] for item in assignments.split())
        return cls(options)

    def then(self, later: Overrides) -> Overrides:
        """Both sets. Where they name the same option, `later` wins."""
        kinds = [*self.options, *later.options]
        return Overrides({kind: {**self.of(kind), **later.of(kind)} for kind in kinds})

    def of(self, kind: str) -> Mapping[str, str]:
        return self.options.get(kind, {})

    def asked(self, kind: type[_S]) -> _S:
        return kind.from_options(" ".join(map("=".join, self.of(kind.name).items())))
