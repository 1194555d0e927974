"""What a section is shown as. The text and the page each know how to draw these, and no more."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck.errors import SourceLocation


@dataclass(frozen=True)
class Sentence:
    text: str


@dataclass(frozen=True)
class Table:
    """Columns of numbers are set flush right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | int]]

    def is_numeric(self, column: int) -> bool:
        return all(isinstance(row[column], int) for row in self.rows)


@dataclass(frozen=True)
class Box:
    """Some bytes, held from one step to another inclusive."""

    label: str
    offset: int
    size: int
    first: int
    last: int


@dataclass(frozen=True)
class Step:
    """A point of a kernel at which something happens to its memory."""

    label: str
    barrier: bool = False
    """Whether a barrier was added just before it."""
    peak: bool = False


@dataclass(frozen=True)
class MemoryMap:
    """Bytes against time."""

    size: int
    steps: Sequence[Step]
    boxes: Sequence[Box]


Block = Sentence | Table | MemoryMap


def line_of(location: SourceLocation | None) -> str:
    return "?" if location is None else str(location.line)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
