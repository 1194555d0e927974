"""From the number of a tile, and positions in it, to the indices of the contraction's loops."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

from lowerdeck import ir
from lowerdeck.passes.codegen.addresses import Condition
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.contraction.axes import Axis, BoxAxis, FlatAxis, Point, best_box
from lowerdeck.passes.contraction.problem import Operand
from lowerdeck.passes.contraction.product import Product, Side
from lowerdeck.passes.contraction.schedule import Schedule


def subscripts(operand: Operand, point: Mapping[int, Index]) -> list[ir.Value]:
    return [
        reduce(add, (point[loop] * weight for loop, weight in index.items()), Index(0)).value
        for index in operand.indices
    ]


@dataclass(frozen=True)
class Work:
    """One tile of the result, over some steps of its sum."""

    batch: Point
    row: Index
    column: Index
    first_step: Index
    end_step: Index
    exists: Condition
    """False for a tile below the last row, which only fills its cluster up."""


class Tiling:
    """`sizes` has the size of each loop, as values of the function that is being built.

    The parts of a split sum count as one more batch loop, numbered after the others.
    """

    def __init__(self, of: Product, schedule: Schedule, sizes: Sequence[Index]) -> None:
        def axis(loops: Sequence[int], tile: int, side: Side | None) -> Axis:
            if schedule.copies == "tma":
                box = {loops[-1]: tile} if side is None else best_box(of, side, tile)
                return BoxAxis(loops, sizes, box)
            has_chunks = side is None or not side.depth_major
            return FlatAxis(loops, sizes, tile, granule=of.chunk if has_chunks else 1)

        self.rows = axis(of.lhs.free, schedule.tile_m, of.lhs)
        self.columns = axis(of.rhs.free, schedule.tile_n, of.rhs)
        self.depth = axis(of.depth, schedule.tile_k, None)
        self._split_loop = len(sizes)
        self._schedule = schedule
        self._batch = {self._split_loop: Index(schedule.splits)}
        self._batch |= {loop: sizes[loop] for loop in of.batch}
        self._down = self.rows.tiles.ceildiv(schedule.cluster) * schedule.cluster
        self._per_matrix = self._down * self.columns.tiles
        self.count = product(self._batch.values()) * self._per_matrix

    def work(self, number: Index) -> Work:
        """Neighbouring numbers go down a band of rows, then on to its next column."""
        indices = delinearize(number // self._per_matrix, list(self._batch.values()))
        batch = dict(zip(self._batch, indices, strict=True))
        within = number % self._per_matrix
        band = self._schedule.band + -self._schedule.band % self._schedule.cluster
        per_band = self.columns.tiles * band
        top = within // per_band * band
        is_even = self._down.static is not None and self._down.static % band == 0
        height = Index(band) if is_even else (self._down - top).min(band)
        within %= per_band
        row, column = top + within % height, within // height

        first, end = Index(0), self.depth.tiles
        if self._schedule.splits > 1:
            steps = end.ceildiv(self._schedule.splits)
            first = batch[self._split_loop] * steps
            end = (first + steps).min(end)
        exists = self._down == self.rows.tiles or row.below(self.rows.tiles)
        return Work(batch, row * self.rows.tile, column * self.columns.tile, first, end, exists)
