"""The kernel for elementwise work whose input runs across its output."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial, reduce

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.linalg.defaults import crosswise_loads
from lowerdeck.passes.linalg.elementwise import run_step
from lowerdeck.passes.linalg.evaluator import Evaluator
from lowerdeck.passes.linalg.expr import Loop
from lowerdeck.passes.linalg.nest import Nest
from lowerdeck.passes.linalg.schedules import Transpose
from lowerdeck.passes.linalg.site import Site, is_multiple

_BANK_BITS = 32


def emit_transpose(nest: Nest, schedule: Transpose, read: Loop, write: Loop, site: Site) -> None:
    """The input is contiguous along `read`, and the output along `write`."""
    extents = {read: schedule.read, write: schedule.write}
    blocks = product(loop.size.ceildiv(extents.get(loop, 1)) for loop in nest.parallel)
    with site.kernel(schedule, blocks) as kernel:
        tile = _Tile(nest, schedule, kernel, extents)
        staged = {}
        for load in crosswise_loads(nest):
            # One more bank in each row spreads a column over all the banks.
            padding = max(_BANK_BITS // ir.bit_width(load.type), 1)
            staged[load] = kernel.shared([schedule.write, schedule.read + padding], load.type)

        for row, column in tile.vectors(write, read):
            evaluator = tile.evaluator({write: row, read: column}, read, clamp=True)
            for load, buffer in staged.items():
                if schedule.vector == 1:
                    build.store(evaluator(load), buffer, [row.raw, column.raw])
                else:
                    build.op("vector.store", [evaluator(load), buffer, row.value, column.value])
        build.barrier()

        def finish(row: Index, column: Index) -> None:
            evaluator = tile.evaluator({write: row, read: column}, write, clamp=False)
            for load, buffer in staged.items():
                rows = (row + lane for lane in range(schedule.vector))
                lanes = [build.load(buffer, [each.raw, column.raw]) for each in rows]
                evaluator.define(load, build.from_elements(lanes) if lanes[1:] else lanes[0])
            run_step(nest, evaluator)

        for column, row in tile.vectors(read, write):
            if conditions := tile.bounds_checks({write: row, read: column}):
                build.if_(
                    reduce(partial(build.arith, "andi"), conditions), partial(finish, row, column)
                )
            else:
                finish(row, column)


class _Tile:
    """The part of a nest that one block takes."""

    def __init__(
        self, nest: Nest, schedule: Transpose, kernel: Kernel, extents: Mapping[Loop, int]
    ) -> None:
        self._schedule, self._kernel, self._extents = schedule, kernel, extents
        self._sizes = {loop: kernel.index(loop.size) for loop in nest.parallel}
        counts = [size.ceildiv(extents.get(loop, 1)) for loop, size in self._sizes.items()]
        numbers = zip(nest.parallel, delinearize(kernel.block_id(), counts), strict=True)
        self._origin = {loop: number * extents.get(loop, 1) for loop, number in numbers}
        self._ragged = [n for n, extent in extents.items() if not is_multiple(n.size, extent)]

    def vectors(self, across: Loop, along: Loop) -> Iterator[tuple[Index, Index]]:
        """Where in the tile this thread's vectors start, on the axes `across` and `along`."""
        threads, width = self._schedule.threads, self._schedule.vector
        per_line = self._extents[along] // width
        for first in range(0, self._extents[across] * per_line, threads):
            step = self._kernel.thread_id() + first
            yield step // per_line, step % per_line * width

    def evaluator(self, offsets: Mapping[Loop, Index], along: Loop, *, clamp: bool) -> Evaluator:
        """With `clamp`, a position past the end moves back to the last one."""
        width = self._schedule.vector
        position = {n: start + offsets.get(n, 0) for n, start in self._origin.items()}
        for loop in self._ragged if clamp else ():
            unit = width if loop is along else 1
            position[loop] = (position[loop] // unit).min(self._sizes[loop] // unit - 1) * unit
        return Evaluator(self._kernel, position, along, width)

    def bounds_checks(self, offsets: Mapping[Loop, Index]) -> list[ir.Value]:
        return [(self._origin[n] + offsets[n]).below(self._sizes[n]) for n in self._ragged]
