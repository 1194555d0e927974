"""From the number of a tile, and positions in it, to the indices of the contraction's loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import Condition, all_of
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.contraction.problem import Operand
from lowerdeck.passes.contraction.product import Product
from lowerdeck.passes.contraction.schedule import Schedule

Point = dict[int, Index]
"""The index of each of some loops."""


def subscripts(operand: Operand, point: Mapping[int, Index]) -> list[ir.Value]:
    return [
        reduce(add, (point[loop] * weight for loop, weight in index.items()), Index(0)).value
        for index in operand.indices
    ]


class Axis:
    """Loops run as one, and cut into tiles.

    The innermost is rounded up to `granule`, so that so many positions differ in it alone.
    """

    def __init__(self, loops: Sequence[int], sizes: Sequence[Index], tile: int, granule: int):
        self.tile = tile
        self._loops = loops
        self._sizes = [sizes[loop] for loop in loops]
        self._padded = list(self._sizes)
        if len(loops) > 1:
            self._padded[-1] = self._sizes[-1].ceildiv(granule) * granule
        self._extent = product(self._padded)
        self.tiles = self._extent.ceildiv(tile)

    def point(self, position: Index) -> Point:
        return dict(zip(self._loops, delinearize(position, self._padded), strict=True))

    def locate(self, position: Index) -> tuple[Point, Condition]:
        """The point at `position`, and whether it is inside the loops."""
        point = self.point(position)
        inside: list[Condition] = []
        if self._extent.static is None or self._extent.static % self.tile:
            inside.append(position.below(self._extent))
        if self._padded[-1] != self._sizes[-1]:
            inside.append(point[self._loops[-1]].below(self._sizes[-1]))
        return point, all_of(inside)

    def clamp(self, position: Index) -> tuple[Point, Condition]:
        """`locate`, with the first point in place of one that is outside."""
        point, inside = self.locate(position)
        if inside is not True:
            point = {loop: Index(build.select(inside, at.raw, 0)) for loop, at in point.items()}
        return point, inside


@dataclass(frozen=True)
class Work:
    """One tile of the result, over some steps of its sum."""

    batch: Point
    row: Index
    column: Index
    first_step: Index
    end_step: Index


class Tiling:
    """`sizes` has the size of each loop, as values of the function that is being built.

    The parts of a split sum count as one more batch loop, numbered after the others.
    """

    def __init__(self, of: Product, schedule: Schedule, sizes: Sequence[Index]) -> None:
        def granule(tile: int, has_chunks: bool) -> int:
            return tile if schedule.copies == "tma" else of.chunk if has_chunks else 1

        m, n, k = schedule.tile_m, schedule.tile_n, schedule.tile_k
        self.rows = Axis(of.lhs.free, sizes, m, granule(m, not of.lhs.depth_major))
        self.columns = Axis(of.rhs.free, sizes, n, granule(n, not of.rhs.depth_major))
        self.depth = Axis(of.depth, sizes, k, granule(k, True))
        self.split_loop = len(sizes)
        self.steps = self.depth.tiles.ceildiv(schedule.splits)
        """Of one part of a sum."""
        self._schedule = schedule
        self._batch = {self.split_loop: Index(schedule.splits)}
        self._batch |= {loop: sizes[loop] for loop in of.batch}
        self._per_matrix = self.rows.tiles * self.columns.tiles
        self.count = product(self._batch.values()) * self._per_matrix

    def work(self, number: Index) -> Work:
        """Neighbouring numbers go down a band of rows, then on to its next column."""
        indices = delinearize(number // self._per_matrix, list(self._batch.values()))
        batch = dict(zip(self._batch, indices, strict=True))
        within = number % self._per_matrix
        band = self._schedule.band
        per_band = self.columns.tiles * band
        top = within // per_band * band
        is_even = self.rows.tiles.static is not None and self.rows.tiles.static % band == 0
        height = Index(band) if is_even else (self.rows.tiles - top).min(band)
        within %= per_band
        row, column = top + within % height, within // height

        first, end = Index(0), self.depth.tiles
        if self._schedule.splits > 1:
            first = batch[self.split_loop] * self.steps
            end = (first + self.steps).min(end)
        return Work(batch, row * self.rows.tile, column * self.columns.tile, first, end)
