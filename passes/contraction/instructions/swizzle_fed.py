"""NVIDIA's matrix instructions, whose operands the hardware gathers from swizzled tiles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import address_of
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
from lowerdeck.passes.contraction.tiles import SwizzledLayout, Tile
from lowerdeck.passes.hopper import asynchronous, wgmma
from lowerdeck.targets import Target

_ROWS = 16
"""A warp's share of one instruction."""
_SLAB_COLUMNS = 32


class _SwizzleFed(Instruction):
    def layout(self, side: Side, extent: int) -> SwizzledLayout:
        return SwizzledLayout(extent, self.schedule.tile_k, side.depth_major, self.product.chunk)

    @property
    def slabs(self) -> Slabs:
        rows, columns = self.schedule.subgroup_tile
        return Slabs(rows // _ROWS, columns // _SLAB_COLUMNS, _ROWS, _SLAB_COLUMNS)

    def slab_top(self, number: Index) -> Index:
        return number * _ROWS

    def first_result(self, lane: Index) -> tuple[Index, Index]:
        return wgmma.first_result(lane)

    def _pieces(self, pairs: Sequence[ir.Value]) -> list[Piece]:
        """`pairs` holds neighbouring registers, in their order, for one 16 rows after another."""
        per_slab = _ROWS * _SLAB_COLUMNS // (2 * self.target.subgroup_size)
        return [
            Piece(number // per_slab, *wgmma.result_offset(2 * (number % per_slab)), pair)
            for number, pair in enumerate(pairs)
        ]


class Wgmma(_SwizzleFed):
    """Four warps multiply 64 rows by all the tile's columns, straight from workgroup memory."""

    name = "wgmma"
    needs = "wgmma"
    rate = 2048
    row_bytes = (wgmma.PANEL_BYTES,)
    working_registers = 32
    in_flight = 1

    @classmethod
    def shapes(cls, target: Target, product: Product) -> Sequence[Shape]:
        tiles = [(m, n) for m in (128, 64) for n in (256, 192, 128, 64)]
        return [Shape(m, n, m // _ROWS, 1) for m, n in (*tiles, (256, 128), (256, 64))]

    def obstacle(self) -> str | None:
        schedule = self.schedule
        panel = wgmma.PANEL_BYTES // self.product.element_bytes
        if schedule.tile_m % wgmma.ROWS or schedule.tile_n > 256:
            return f"wgmma needs tile-m to be a multiple of {wgmma.ROWS}, and tile-n at most 256"
        if schedule.subgroup_tile != (_ROWS, schedule.tile_n):
            return f"wgmma needs one subgroup for every {_ROWS} rows, and subgroups-n=1"
        return self._check_multiples(_ROWS, panel, panel)

    def zeros(self) -> Sums:
        return [wgmma.zeros(wgmma.sums_type(self.schedule.tile_n))]

    def multiply(self, place: Place, lhs: Tile, rhs: Tile, sums: Sums) -> Sums:
        top = place.thread // wgmma.THREADS * wgmma.ROWS
        sums = wgmma.multiply(self._matrix(lhs, top), self._matrix(rhs, Index(0)), sums)
        wgmma.wait(self.in_flight)
        return sums

    def _matrix(self, tile: Tile, top: Index) -> wgmma.Matrix:
        layout, size = tile.layout, self.product.element_bytes
        per_row = wgmma.PANEL_BYTES if layout.depth_major else layout.depth * size
        address = address_of(tile.memory) + top * per_row + tile.start * size
        descriptor = wgmma.describe(address, panel_rows=layout.shape[0])
        element = ir.FloatTF32Type.get() if self.product.is_tf32 else self.product.problem.element
        return wgmma.Matrix(
            descriptor, element, layout.extent, layout.depth, not layout.depth_major
        )

    def accept_thread_writes(self) -> None:
        asynchronous.publish_shared_writes()

    def results(self, sums: Sums) -> list[Piece]:
        registers = wgmma.finish(sums[0], self.schedule.tile_n)
        starts = range(0, len(registers), 2)
        return self._pieces([build.from_elements(registers[at : at + 2]) for at in starts])


class MmaSync(_SwizzleFed):
    """A warp multiplies 16 by 8 by two chunks at a time, from registers that `ldmatrix` fills."""

    name = "mma"
    needs = "mma_sync"
    rate = 1024
    row_bytes = (128, 64)

    @classmethod
    def shapes(cls, target: Target, product: Product) -> Sequence[Shape]:
        large = [Shape(128, 256, 2, 4), Shape(256, 128, 4, 2), Shape(128, 128, 2, 2)]
        small = [Shape(m, n, 2, 2) for m, n in ((128, 64), (64, 128), (64, 64), (32, 64))]
        return large + small

    def obstacle(self) -> str | None:
        if any(layout.shape[1].bit_count() != 1 for layout in self.layouts):
            return "mma needs tiles whose rows are a power of two long"
        return self._check_multiples(_ROWS, _SLAB_COLUMNS, 2 * self.product.chunk)

    def zeros(self) -> Sums:
        rows, columns = self.schedule.subgroup_tile
        zero = build.constant(0, ir.VectorType.get([2, 2], ir.F32Type.get()))
        return [zero] * (rows // _ROWS * columns // 8)

    def multiply(self, place: Place, lhs: Tile, rhs: Tile, sums: Sums) -> Sums:
        rows, columns = self.schedule.subgroup_tile
        chunk = self.product.chunk
        tf32 = ir.UnitAttr.get() if self.product.is_tf32 else None
        attributes: dict[str, Any] = {"mmaShape": [16, 8, 2 * chunk], "tf32Enabled": tf32}
        # Each eight lanes name the rows of one quarter, in the order that mma.sync wants.
        row, first, second = place.lane % 8, place.lane // 8 % 2, place.lane // 16
        lhs_lane = _lane_row(lhs, row, place.row + first * 8, second * chunk)
        rhs_lane = _lane_row(rhs, row, place.column + second * 8, first * chunk)
        for k in range(0, self.schedule.tile_k, 2 * chunk):
            lefts = [_load_square(lhs, lhs.at(*lhs_lane, m, k)) for m in range(0, rows, 16)]
            squares = [_load_square(rhs, rhs.at(*rhs_lane, n, k)) for n in range(0, columns, 16)]
            rights = [_two_rows(square, start) for square in squares for start in (0, 2)]
            pairs = ((left, right) for left in lefts for right in rights)
            sums = [
                build.value("nvgpu.mma.sync", [*pair, total], total.type, **attributes)
                for pair, total in zip(pairs, sums, strict=True)
            ]
        return sums

    def results(self, sums: Sums) -> list[Piece]:
        pair = ir.VectorType.get([2], ir.F32Type.get())
        halves = [ir.DenseI64ArrayAttr.get([half]) for half in (0, 1)]
        return self._pieces(
            [
                build.value("vector.extract", [total], pair, static_position=half)
                for total in sums
                for half in halves
            ]
        )


def _lane_row(tile: Tile, row: Index, free: Index, depth: Index) -> tuple[Index, Index]:
    return (free + row, depth) if tile.layout.depth_major else (free, depth + row)


def _load_square(tile: Tile, offset: ir.Value) -> ir.Value:
    return build.value(
        "nvgpu.ldmatrix",
        [tile.memory, offset],
        ir.VectorType.get([4, tile.layout.chunk // 4], tile.memory.type.element_type),
        transpose=not tile.layout.depth_major,
        numTiles=ir.IntegerAttr.get(build.int_type(32), 4),
    )


def _two_rows(square: ir.Value, start: int) -> ir.Value:
    type_ = ir.VectorType.get([2, square.type.shape[1]], square.type.element_type)
    return build.value(
        "vector.extract_strided_slice", [square], type_, offsets=[start], sizes=[2], strides=[1]
    )
