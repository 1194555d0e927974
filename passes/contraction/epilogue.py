"""Finishes a tile: from accumulators, through the epilogue, to the outputs.

Each subgroup passes its results through workgroup memory, a slab at a time. Lanes then hold
neighbouring columns whatever the instruction, so that stores are wide, and one loop serves all
slabs, so that a long epilogue is compiled a few times and not once for each register.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import (
    WIDEST_ACCESS_BYTES,
    Condition,
    all_of,
    has_aligned_rows,
    load_aligned,
    store_aligned,
    when,
)
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.contraction.axes import WIDEST_RESULT, Point
from lowerdeck.passes.contraction.copies.base import CopyEngine
from lowerdeck.passes.contraction.instructions.base import Instruction, Piece
from lowerdeck.passes.contraction.loops import rolled_for
from lowerdeck.passes.contraction.problem import Contraction
from lowerdeck.passes.contraction.tiling import Tiling, Work, subscripts

_PADDING = 8
"""Elements after each row of a slab, which spread its rows over the banks."""
_BATCH = 4
"""The vectors that a lane computes before it stores one, so that their loads overlap."""


def staging_size(instruction: Instruction) -> int:
    """The accumulators that a block's slabs take in workgroup memory."""
    slabs = instruction.slabs
    return instruction.schedule.subgroups * slabs.rows * (slabs.columns + _PADDING)


def compute_outputs(
    kernel: Kernel, problem: Contraction, point: Point, total: ir.Value
) -> Sequence[ir.Value]:
    indices = {loop: point[loop].value for loop in problem.outputs[0].loops}
    return problem.epilogue(kernel, indices, total)


def store_outputs(
    kernel: Kernel, problem: Contraction, point: Point, values: Sequence[ir.Value]
) -> None:
    indices = subscripts(problem.outputs[0], point)
    for output, value in zip(problem.outputs, values, strict=True):
        store = store_aligned if isinstance(value.type, ir.VectorType) else build.store
        store(value, kernel.use(output.memref), indices)


class TileWriter:
    def __init__(
        self, kernel: Kernel, problem: Contraction, engine: CopyEngine, tiling: Tiling
    ) -> None:
        self._kernel, self._problem, self._engine, self._tiling = kernel, problem, engine, tiling
        self._instruction = instruction = engine.instruction
        self._slabs = instruction.slabs
        self._pitch = self._slabs.columns + _PADDING
        self._place = instruction.place(kernel.thread_id())
        self._staging = kernel.shared([staging_size(instruction)], problem.accumulator, 16)
        self._start = self._place.subgroup * (self._slabs.rows * self._pitch)
        self._per_lane = self._slabs.rows * self._slabs.columns // instruction.target.subgroup_size

        widest = max(element_bytes(output.memref.type.element_type) for output in problem.outputs)
        self._width = min(max(WIDEST_ACCESS_BYTES // widest, 1), self._per_lane, WIDEST_RESULT)
        self._is_wide = self._allows_vectors()

    def _allows_vectors(self) -> Condition:
        problem, last_column = self._problem, self._instruction.product.rhs.free[-1]
        if self._width == 1 or last_column not in problem.outputs[0].indices[-1]:
            return False
        memrefs = [*(output.memref for output in problem.outputs), *problem.epilogue_reads]
        return all_of([has_aligned_rows(self._kernel.use(m), self._width) for m in memrefs])

    def write(self, work: Work, results: Sequence[Piece]) -> None:
        slabs = self._slabs
        count = slabs.down * slabs.across
        row, column = self._instruction.first_result(self._place.lane)
        first = self._start + row * self._pitch + column
        spots = dict.fromkeys((piece.down, piece.across) for piece in results)
        offsets = {spot: (first + (spot[0] * self._pitch + spot[1])).value for spot in spots}

        def put(slab: int) -> None:
            for piece in results:
                if piece.slab == slab:
                    store_aligned(piece.values, self._staging, [offsets[piece.down, piece.across]])

        def pass_on(slab: ir.Value) -> None:
            cases = ir.DenseI64ArrayAttr.get(list(range(1, count)))
            switch = build.op("scf.index_switch", [slab], regions=count, cases=cases)
            for number, region in enumerate(switch.regions):
                build.fill_region(region, [], partial(put, number))
            self._engine.synchronize_subgroup()

            down, across = Index(slab) // slabs.across, Index(slab) % slabs.across
            top = work.row + self._place.row + self._instruction.slab_top(down)
            left = work.column + self._place.column + across * slabs.columns
            wide = partial(self._take, work, top, left, self._width, _BATCH)
            narrow = partial(self._take, work, top, left, 1, 1)
            if isinstance(self._is_wide, bool):
                (wide if self._is_wide else narrow)()
            else:
                build.if_(self._is_wide, wide, narrow)
            self._engine.synchronize_subgroup()

        rolled_for(0, count, 1, pass_on)

    def _take(self, work: Work, top: Index, left: Index, width: int, batch: int) -> None:
        """Finishes the slab whose corner is at `top` and `left`, `width` columns to a lane."""
        turns = self._per_lane // width
        batch = min(batch, turns)

        def take_batch(first_turn: ir.Value) -> None:
            stores = [
                self._compute(work, top, left, width, Index(first_turn) + n) for n in range(batch)
            ]
            for inside, store in stores:
                when(inside, store)

        rolled_for(0, turns, batch, take_batch)

    def _compute(
        self, work: Work, top: Index, left: Index, width: int, turn: Index
    ) -> tuple[Condition, partial[None]]:
        """Returns whether a lane's vector of this turn is in the result, and how to store it."""
        kernel, problem = self._kernel, self._problem
        position = (turn * self._instruction.target.subgroup_size + self._place.lane) * width
        down, across = position // self._slabs.columns, position % self._slabs.columns
        offset = (self._start + down * self._pitch + across).value
        if width == 1:
            total = build.load(self._staging, [offset])
        else:
            total = load_aligned(self._staging, [offset], width)
        row, has_row = self._tiling.rows.locate(top + down * self._slabs.row_step)
        column, has_column = self._tiling.columns.locate(left + across)
        point, inside = work.batch | row | column, all_of([has_row, has_column])

        compute = partial(compute_outputs, kernel, problem, point, total)
        if inside is True:
            values = compute()
        else:
            types = [build.like(total.type, o.memref.type.element_type) for o in problem.outputs]
            values = build.if_(
                inside, compute, lambda: [build.constant(0, t) for t in types], types
            )
        return inside, partial(store_outputs, kernel, problem, point, values)
