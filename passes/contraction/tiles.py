"""Operand tiles in workgroup memory, laid out so that reading them meets no bank conflicts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeVar

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index

T = TypeVar("T")

_CHUNKS_PER_LINE = 8
"""So many chunks cover the banks once."""


@dataclass(frozen=True)
class TileLayout(ABC):
    """`extent` rows or columns of the result by `depth`, stored as rows of whole chunks."""

    extent: int
    depth: int
    depth_major: bool
    chunk: int

    def orient(self, free: T, depth: T) -> tuple[T, T]:
        """As (row, place in the row). Applied again, it gives (free, depth) back."""
        return (free, depth) if self.depth_major else (depth, free)

    @property
    def shape(self) -> tuple[int, int]:
        return self.orient(self.extent, self.depth)

    @property
    @abstractmethod
    def size(self) -> int:
        """In elements."""

    @abstractmethod
    def offset(self, row: Index, place: Index, down: int, along: int) -> Index:
        """Of the element `down` rows and `along` places from a thread's own row and place.

        As much as possible goes into a constant term, which costs no register.
        """


class SwizzledLayout(TileLayout):
    """Panels of at most one line of banks, whose chunks are permuted row by row, as TMA does."""

    @property
    def size(self) -> int:
        return self.extent * self.depth

    @property
    def panel_width(self) -> int:
        return min(self.shape[1], _CHUNKS_PER_LINE * self.chunk)

    def offset(self, row: Index, place: Index, down: int, along: int) -> Index:
        width, height = self.panel_width, self.shape[0]
        whole_rows, row_rest = divmod(down, _CHUNKS_PER_LINE)
        panels, place_rest = divmod(along, width)
        row, place = row + row_rest, place + place_rest
        chunks = width // self.chunk
        key = row // (_CHUNKS_PER_LINE // chunks) % chunks * self.chunk
        permuted = Index(build.arith("xori", (place % width).raw, key.raw))
        swizzled = (place // width * height + row) * width + permuted
        return swizzled + (panels * height + whole_rows * _CHUNKS_PER_LINE) * width


@dataclass(frozen=True)
class PaddedLayout(TileLayout):
    """For lanes that each read `run` neighbouring rows: a spare chunk follows every such run."""

    run: int

    @property
    def _padding(self) -> int:
        return self.chunk if self.depth_major else 0

    @property
    def size(self) -> int:
        return self.extent * self.depth + self.shape[0] // self.run * self._padding

    def offset(self, row: Index, place: Index, down: int, along: int) -> Index:
        """Either `row` or `down` is a multiple of `run`."""
        width = self.shape[1]
        own = row * width + row // self.run * self._padding + place
        return own + (down * width + down // self.run * self._padding + along)


@dataclass(frozen=True)
class Tile:
    """One stage of an operand: a layout at an offset in a one-dimensional buffer."""

    layout: TileLayout
    memory: ir.Value
    start: Index

    def at(self, free: Index, depth: Index, free_shift: int = 0, depth_shift: int = 0) -> ir.Value:
        own, shift = self.layout.orient(free, depth), self.layout.orient(free_shift, depth_shift)
        return (self.layout.offset(*own, *shift) + self.start).value
