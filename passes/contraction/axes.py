"""A group of loops, such as all that make up the rows, numbered as one axis and cut into tiles."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from math import prod

from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import Condition, all_of
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.contraction.product import Product, Side

Point = dict[int, Index]
"""The index of each of some loops."""

WIDEST_RESULT = 8
"""Columns are finished in vectors of at most so many, which must differ in one loop alone."""


class Axis(ABC):
    tile: int
    tiles: Index

    @abstractmethod
    def point(self, position: Index) -> Point: ...

    @abstractmethod
    def _bounds(self, position: Index, point: Point) -> Iterator[tuple[Index, Index]]:
        """The indices that can pass their limits, with those limits."""

    def locate(self, position: Index) -> tuple[Point, Condition]:
        """The point at `position`, and whether it is inside the loops."""
        point = self.point(position)
        return point, all_of([at.below(limit) for at, limit in self._bounds(position, point)])

    def clamp(self, position: Index) -> tuple[Point, Condition]:
        """`locate`, with the first point in place of one that is outside."""
        point, inside = self.locate(position)
        if inside is not True:
            point = {loop: Index(build.select(inside, at.raw, 0)) for loop, at in point.items()}
        return point, inside


class FlatAxis(Axis):
    """Positions run through the loops in order, with the innermost rounded up to `granule`."""

    def __init__(self, loops: Sequence[int], sizes: Sequence[Index], tile: int, granule: int):
        self._loops = loops
        self._inner_size = sizes[loops[-1]]
        self._padded = [sizes[loop] for loop in loops]
        if len(loops) > 1:
            self._padded[-1] = self._inner_size.ceildiv(granule) * granule
        self._extent = product(self._padded)
        self.tile, self.tiles = tile, self._extent.ceildiv(tile)

    def point(self, position: Index) -> Point:
        return dict(zip(self._loops, delinearize(position, self._padded), strict=True))

    def _bounds(self, position: Index, point: Point) -> Iterator[tuple[Index, Index]]:
        if _is_ragged(self._extent, self.tile):
            yield position, self._extent
        if self._padded[-1] != self._inner_size:
            yield point[self._loops[-1]], self._inner_size


class BoxAxis(Axis):
    """Each tile is a box of the loops, as TMA copies it. `box` lists its sides, outermost first."""

    def __init__(self, loops: Sequence[int], sizes: Sequence[Index], box: Mapping[int, int]):
        self._sizes, self._box = sizes, box
        self._counts = {loop: sizes[loop].ceildiv(box.get(loop, 1)) for loop in loops}
        self.tile, self.tiles = prod(box.values()), product(self._counts.values())

    def point(self, position: Index) -> Point:
        if len(self._counts) == 1:
            return dict.fromkeys(self._counts, position)
        numbers = delinearize(position // self.tile, list(self._counts.values()))
        point = dict(zip(self._counts, numbers, strict=True))
        places = delinearize(position % self.tile, list(self._box.values()))
        for (loop, side), place in zip(self._box.items(), places, strict=True):
            point[loop] = point[loop] * side + place
        return point

    def _bounds(self, position: Index, point: Point) -> Iterator[tuple[Index, Index]]:
        for loop, side in self._box.items():
            if side > 1 and _is_ragged(self._sizes[loop], side):
                yield point[loop], self._sizes[loop]


def best_box(of: Product, side: Side, tile: int) -> dict[int, int]:
    """The box of `tile` points of a side's free loops that wastes least; empty if there is none."""
    if not side.depth_major:
        return {side.along: tile}
    dimensions = {side.operand.dimension_of(loop): loop for loop in side.free}
    loops = [dimensions[number] for number in sorted(n for n in dimensions if n is not None)]
    boxes = [dict(zip(loops, sides, strict=True)) for sides in _factorings(tile, len(loops))]
    if side is of.rhs:
        boxes = [box for box in boxes if _keeps_vectors(box, side.free[-1])]
    sizes = of.nominal_sizes
    return min(
        boxes,
        key=lambda box: prod(-(-sizes[loop] // length) for loop, length in box.items()),
        default={},
    )


def _keeps_vectors(box: Mapping[int, int], inner: int) -> bool:
    spanned = [loop for loop, side in box.items() if side > 1]
    return spanned[-1] == inner and box[inner] % WIDEST_RESULT == 0


def _factorings(number: int, count: int) -> Iterator[tuple[int, ...]]:
    """The ways to write `number` as a product of `count` factors, longest last factor first."""
    if count == 1:
        yield (number,)
    elif count > 1:
        for last in range(number, 0, -1):
            if number % last == 0:
                yield from ((*rest, last) for rest in _factorings(number // last, count - 1))


def _is_ragged(size: Index, tile: int) -> bool:
    return size.static is None or size.static % tile != 0
