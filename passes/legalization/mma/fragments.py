"""Matrices as ordinary vectors, of which each lane holds one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization import lanes
from lowerdeck.passes.legalization.elementwise import elements
from lowerdeck.passes.legalization.mma.matrix import Matrix
from lowerdeck.passes.legalization.vendors import Vendor, lane_id


@dataclass(frozen=True)
class Fragment:
    """How `width` neighbouring lanes share a matrix. Lanes, lines and positions are `i32` values.

    A line is a row of A, or a column of B or C. Lane `n` holds the run number `n // lines` of the
    line `n % lines`. For 16 by 16, this is the layout of MFMA, and of WMMA from gfx12.
    """

    matrix: Matrix
    width: int
    vendor: Vendor

    @property
    def lines(self) -> int:
        return self.matrix.rows if self.matrix.role == "A" else self.matrix.columns

    @property
    def line_length(self) -> int:
        return self.matrix.rows * self.matrix.columns // self.lines

    @property
    def run_length(self) -> int:
        return -(-self.line_length // (self.width // self.lines))

    @property
    def type(self) -> ir.Type:
        return ir.VectorType.get([self.run_length], self.matrix.scalar)

    @property
    def has_padding(self) -> bool:
        return self.run_length * self.width != self.lines * self.line_length

    def own_line(self) -> ir.Value:
        return build.arith("remui", self._lane(), self.lines)

    def own_start(self) -> ir.Value:
        return build.arith("muli", build.arith("divui", self._lane(), self.lines), self.run_length)

    def if_inside(
        self, position: ir.Value, access: Callable[[], list[ir.Value]], padding: list[ir.Value]
    ) -> list[ir.Value]:
        if not self.has_padding:
            return access()
        is_inside = build.compare("ult", position, self.line_length)
        return build.if_(is_inside, access, lambda: padding, [item.type for item in padding])

    def read_line(self, registers: ir.Value, line: ir.Value) -> list[ir.Value]:
        """All elements of `line`, fetched from the lanes that hold them."""
        first = build.arith("addi", build.arith("subi", lane_id(), self._lane()), line)
        everyone, found = lanes.all_lanes(self.vendor), list[ir.Value]()
        for run in range(-(-self.line_length // self.run_length)):
            holder = build.arith("addi", first, run * self.lines)
            found += elements(lanes.read_lane(self.vendor, registers, holder, everyone))
        return found[: self.line_length]

    def _lane(self) -> ir.Value:
        return build.arith("remui", lane_id(), self.width)
