"""Instructions whose operands each lane loads for itself: MFMA, WMMA and plain FMA.

A subgroup repeats the instruction over a grid. The rows of a few neighbouring repeats are
interleaved, and so are their columns. A lane then needs a run of neighbouring rows or columns,
and can load vectors whichever way a tile is stored.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import load_aligned
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.contraction.instructions.base import (
    Instruction,
    Piece,
    Place,
    Shape,
    Slabs,
    Sums,
)
from lowerdeck.passes.contraction.product import Product, Side
from lowerdeck.passes.contraction.tiles import PaddedLayout, Tile
from lowerdeck.targets import Target

_LONGEST_RUN = 4

Fragment = list[ir.Value]
"""The scalars that a lane gives to one repeat, along the summed dimension."""


class Geometry(NamedTuple):
    """One repeat is `rows` by `columns`. Each lane gives it `share` of `depth` summed elements."""

    rows: int
    columns: int
    depth: int
    share: int


class _LaneFed(Instruction):
    @property
    @abstractmethod
    def geometry(self) -> Geometry: ...

    @abstractmethod
    def operand_lane(self, lane: Index) -> tuple[Index, Index, Index]:
        """The row, the column and the first summed element that a lane gives to a repeat."""

    @abstractmethod
    def result_rows(self, lane: Index) -> tuple[Index, int]:
        """The row of a lane's first result, and the rows from each of its results to the next."""

    @abstractmethod
    def accumulate(self, lefts: list[Fragment], rights: list[Fragment], sums: Sums) -> Sums: ...

    @abstractmethod
    def registers(self, total: ir.Value) -> list[ir.Value]:
        """A lane's results of one repeat."""

    @property
    def repeats(self) -> tuple[int, int]:
        rows, columns = self.schedule.subgroup_tile
        return rows // self.geometry.rows, columns // self.geometry.columns

    @property
    def runs(self) -> tuple[int, int]:
        down, across = (min(count, _LONGEST_RUN) for count in self.repeats)
        return down, across

    def obstacle(self) -> str | None:
        if any(count.bit_count() != 1 for count in (*self.repeats, self.schedule.tile_k)):
            return f"{self.name} needs tile-k, and its repeats each way, to be powers of two"
        return self._check_multiples(*self.geometry[:3])

    def layout(self, side: Side, extent: int) -> PaddedLayout:
        run = self.runs[side is self.product.rhs]
        return PaddedLayout(extent, self.schedule.tile_k, side.depth_major, self.product.chunk, run)

    def multiply(self, place: Place, lhs: Tile, rhs: Tile, sums: Sums) -> Sums:
        geometry = self.geometry
        row, column, depth = self.operand_lane(place.lane)
        top, left = place.row + row * self.runs[0], place.column + column * self.runs[1]

        def step(k: ir.Value, *partial: ir.Value) -> Sums:
            lefts = self._fragments(lhs, top, depth + k, geometry.rows, side=0)
            rights = self._fragments(rhs, left, depth + k, geometry.columns, side=1)
            return self.accumulate(lefts, rights, partial)

        return build.for_(0, self.schedule.tile_k, geometry.depth, step, sums)

    def _fragments(
        self, tile: Tile, free: Index, depth: Index, lanes: int, side: int
    ) -> list[Fragment]:
        run, share = self.runs[side], self.geometry.share

        def read(free_shift: int, depth_shift: int, count: int) -> list[ir.Value]:
            loaded = load_aligned(
                tile.memory, [tile.at(free, depth, free_shift, depth_shift)], count
            )
            return _scalars(loaded)

        fragments: list[Fragment] = []
        for start in range(0, self.repeats[side] * lanes, run * lanes):
            if tile.layout.depth_major:
                fragments += [read(start + shift, 0, share) for shift in range(run)]
            else:
                fragments += map(
                    list, zip(*(read(start, k, run) for k in range(share)), strict=True)
                )
        return fragments

    @property
    def slabs(self) -> Slabs:
        columns = self.schedule.subgroup_tile[1]
        return Slabs(self.repeats[0], 1, self.geometry.rows, columns, row_step=self.runs[0])

    def slab_top(self, number: Index) -> Index:
        run = self.runs[0]
        return number // run * (run * self.geometry.rows) + number % run

    def first_result(self, lane: Index) -> tuple[Index, Index]:
        return self.result_rows(lane)[0], self.operand_lane(lane)[1] * self.runs[1]

    def results(self, sums: Sums) -> list[Piece]:
        across, run = self.repeats[1], self.runs[1]
        _, step = self.result_rows(Index(0))
        pieces = []
        for first in range(0, len(sums), run):
            slab, repeat = divmod(first, across)
            rows = zip(*map(self.registers, sums[first : first + run]), strict=True)
            pieces += [
                Piece(slab, n * step, repeat * self.geometry.columns, build.from_elements(row))
                for n, row in enumerate(rows)
            ]
        return pieces


class _AmdMatrix(_LaneFed):
    """An instruction of 16 by 16 by 16. It sums in any order that both operands share."""

    row_bytes = (64,)

    _SIDE = 16

    @property
    def _lane_groups(self) -> int:
        return self.target.subgroup_size // self._SIDE

    @property
    @abstractmethod
    def _operand_length(self) -> int: ...

    def operand_lane(self, lane: Index) -> tuple[Index, Index, Index]:
        geometry, within = self.geometry, lane % self._SIDE
        return within, within, lane // self._SIDE * geometry.share % geometry.depth

    def result_rows(self, lane: Index) -> tuple[Index, int]:
        return lane // self._SIDE * (self._SIDE // self._lane_groups), 1

    def zeros(self) -> Sums:
        type_ = ir.VectorType.get([self._SIDE // self._lane_groups], ir.F32Type.get())
        return [build.constant(0, type_)] * (self.repeats[0] * self.repeats[1])

    def accumulate(self, lefts: list[Fragment], rights: list[Fragment], sums: Sums) -> Sums:
        shape = dict.fromkeys("mnk", ir.IntegerAttr.get(build.int_type(32), self._SIDE))
        for k in range(0, self.geometry.share, self._operand_length):
            part = slice(k, k + self._operand_length)
            a, b = ([build.from_elements(f[part]) for f in side] for side in (lefts, rights))
            pairs = ((left, right) for left in a for right in b)
            sums = [
                build.value(f"amdgpu.{self.name}", [*pair, total], total.type, **shape)
                for pair, total in zip(pairs, sums, strict=True)
            ]
        return sums

    def registers(self, total: ir.Value) -> list[ir.Value]:
        return _scalars(total)


class Mfma(_AmdMatrix):
    name = "mfma"
    needs = "mfma"
    rate = 1024

    @classmethod
    def shapes(cls, target: Target, product: Product) -> Sequence[Shape]:
        return [Shape(m, n, 2, 2) for m in (128, 64, 32) for n in (128, 64)]

    @property
    def geometry(self) -> Geometry:
        # A lane's load of one chunk feeds two instructions.
        return Geometry(self._SIDE, self._SIDE, depth=32, share=8)

    @property
    def _operand_length(self) -> int:
        return 4


class Wmma(_AmdMatrix):
    """On gfx11 both halves of a wave hold the whole of each operand. From gfx12 they share it."""

    name = "wmma"
    needs = "wmma"
    rate = 512

    @classmethod
    def shapes(cls, target: Target, product: Product) -> Sequence[Shape]:
        small = [Shape(64, 128, 2, 2), Shape(128, 64, 4, 1), Shape(64, 64, 2, 2)]
        return [Shape(128, 128, 4, 2), *small, Shape(32, 64, 2, 2)]

    @property
    def geometry(self) -> Geometry:
        return Geometry(self._SIDE, self._SIDE, depth=16, share=self._operand_length)

    @property
    def _operand_length(self) -> int:
        return 8 if self.target.has("wmma_gfx12") else 16

    def result_rows(self, lane: Index) -> tuple[Index, int]:
        return super().result_rows(lane) if self.target.has("wmma_gfx12") else (lane // 16, 2)


class Fma(_LaneFed):
    """Each lane multiplies and adds scalars of any type, for a grid of results of its own."""

    name = "fma"
    rate = 128
    row_bytes = (128, 64)

    _LANES_ACROSS = 8

    @classmethod
    def supports(cls, target: Target, product: Product) -> bool:
        types = product.problem.element, product.problem.accumulator
        return all(
            isinstance(type_, ir.FloatType | ir.IntegerType) and type_.width in (8, 16, 32, 64)
            for type_ in types
        )

    @classmethod
    def shapes(cls, target: Target, product: Product) -> Sequence[Shape]:
        most_sums = 128 * 128 * 32 // product.problem.accumulator.width
        tiles = [(128, 128), (128, 64), (64, 128), (64, 64), (32, 64)]
        thin = [Shape(16, 128, 1, 4), Shape(16, 64, 2, 2), Shape(128, 16, 4, 1)]
        return [Shape(m, n, 2, 2) for m, n in tiles if m * n <= most_sums] + thin

    @property
    def geometry(self) -> Geometry:
        depth = min(self.product.chunk, _LONGEST_RUN)
        rows = self.target.subgroup_size // self._LANES_ACROSS
        return Geometry(rows, self._LANES_ACROSS, depth, share=depth)

    def operand_lane(self, lane: Index) -> tuple[Index, Index, Index]:
        return lane // self._LANES_ACROSS, lane % self._LANES_ACROSS, Index(0)

    def result_rows(self, lane: Index) -> tuple[Index, int]:
        return lane // self._LANES_ACROSS, 1

    def zeros(self) -> Sums:
        zero = build.constant(0, self.product.problem.accumulator)
        return [zero] * (self.repeats[0] * self.repeats[1])

    def accumulate(self, lefts: list[Fragment], rights: list[Fragment], sums: Sums) -> Sums:
        type_ = self.product.problem.accumulator
        is_float = isinstance(type_, ir.FloatType)
        extend = "extf" if is_float else "extsi"

        def multiply_add(left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
            if is_float:
                return build.value("math.fma", [left, right, total], type_)
            return build.arith("addi", build.arith("muli", left, right), total)

        for k in range(self.geometry.share):
            a, b = ([build.cast(extend, f[k], type_) for f in side] for side in (lefts, rights))
            pairs = ((left, right) for left in a for right in b)
            sums = [multiply_add(*pair, total) for pair, total in zip(pairs, sums, strict=True)]
        return sums

    def registers(self, total: ir.Value) -> list[ir.Value]:
        return [total]


def _scalars(vector: ir.Value) -> list[ir.Value]:
    return [build.extract(vector, position) for position in range(vector.type.shape[0])]
