"""What the schedule needs to know of a matrix instruction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lowerdeck import ir
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.contraction.product import Product, Side
from lowerdeck.passes.contraction.schedule import Schedule
from lowerdeck.passes.contraction.tiles import Tile, TileLayout
from lowerdeck.targets import Feature, Target

Sums = Sequence[ir.Value]
"""One thread's accumulators, in the instruction's own form."""


class Shape(NamedTuple):
    tile_m: int
    tile_n: int
    subgroups_m: int
    subgroups_n: int


class Place(NamedTuple):
    """A thread, and the corner of its subgroup's part of the tile."""

    thread: Index
    subgroup: Index
    lane: Index
    row: Index
    column: Index


class Slabs(NamedTuple):
    """A subgroup hands its results over in `down` by `across` slabs, of `rows` by `columns`."""

    down: int
    across: int
    rows: int
    columns: int
    row_step: int = 1
    """The rows of the result from one row of a slab to the next."""


class Piece(NamedTuple):
    """A vector of results along a slab's row, this far from the lane's first result."""

    slab: int
    down: int
    across: int
    values: ir.Value


@dataclass(frozen=True)
class Instruction(ABC):
    target: Target
    product: Product
    schedule: Schedule

    name: ClassVar[str]
    needs: ClassVar[Feature]
    rate: ClassVar[int]
    """The multiply-adds that a unit does in a cycle, roughly. It only ranks schedules."""
    row_bytes: ClassVar[tuple[int, ...]]
    """The usual depths of a step, best first."""
    working_registers: ClassVar[int] = 64
    """What a thread needs beside its sums, for operands and addresses."""
    in_flight: ClassVar[int] = 0
    """The latest steps whose tiles may still be read when `multiply` has returned."""

    @classmethod
    def supports(cls, target: Target, product: Product) -> bool:
        types = str(product.problem.element), str(product.problem.accumulator)
        is_half = types in (("f16", "f32"), ("bf16", "f32"))
        return target.has(cls.needs) and (is_half or product.is_tf32)

    @classmethod
    @abstractmethod
    def shapes(cls, target: Target, product: Product) -> Sequence[Shape]:
        """The tiles that are worth trying."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why the instruction cannot follow the schedule."""

    @abstractmethod
    def layout(self, side: Side, extent: int) -> TileLayout: ...

    @abstractmethod
    def zeros(self) -> Sums: ...

    @abstractmethod
    def multiply(self, place: Place, lhs: Tile, rhs: Tile, sums: Sums) -> Sums: ...

    def accept_thread_writes(self) -> None:  # noqa: B027
        """Makes what this thread has put in a tile readable, once a barrier has followed."""

    @property
    @abstractmethod
    def slabs(self) -> Slabs: ...

    @abstractmethod
    def slab_top(self, number: Index) -> Index:
        """The first row of the slabs that are `number` down, within the subgroup's part."""

    @abstractmethod
    def first_result(self, lane: Index) -> tuple[Index, Index]:
        """The row and column of a lane's first result in each slab."""

    @abstractmethod
    def results(self, sums: Sums) -> list[Piece]:
        """Waits until no tile is being read."""

    @property
    def layouts(self) -> tuple[TileLayout, TileLayout]:
        lhs = self.layout(self.product.lhs, self.schedule.tile_m)
        return lhs, self.layout(self.product.rhs, self.schedule.tile_n)

    @property
    def threads(self) -> int:
        return self.schedule.subgroups * self.target.subgroup_size

    def place(self, thread: Index) -> Place:
        subgroup, lane = thread // self.target.subgroup_size, thread % self.target.subgroup_size
        rows, columns = self.schedule.subgroup_tile
        across = self.schedule.subgroups_n
        return Place(thread, subgroup, lane, subgroup // across * rows, subgroup % across * columns)

    def _check_multiples(self, rows: int, columns: int, depth: int) -> str | None:
        schedule = self.schedule
        for flag, size, multiple in (
            ("tile-m", schedule.tile_m, rows * schedule.subgroups_m),
            ("tile-n", schedule.tile_n, columns * schedule.subgroups_n),
            ("tile-k", schedule.tile_k, depth),
        ):
            if size % multiple:
                return f"{self.name} needs {flag} to be a multiple of {multiple}"
        return None
