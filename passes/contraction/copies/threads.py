"""Pipelines in which all threads copy, a chunk at a time, and meet at a barrier every step."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from math import gcd
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import Condition, load_aligned, store_aligned
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.contraction.copies.base import CopyEngine, Feed, Finish, next_stage
from lowerdeck.passes.contraction.instructions.base import Sums
from lowerdeck.passes.contraction.loops import rolled_for
from lowerdeck.passes.contraction.tiles import TileLayout
from lowerdeck.passes.contraction.tiling import Tiling, Work, subscripts


class Chunk(NamedTuple):
    """A copy for one thread. Unless `inside` the sum, it must deliver zeros."""

    source: ir.Value
    indices: list[ir.Value]
    inside: Condition
    ring: ir.Value
    offset: ir.Value


Chunks = Callable[[Index], Iterator[Chunk]]
"""A thread's copies for a step."""


class _ThreadCopies(CopyEngine):
    @property
    def fewest_stages(self) -> int:
        return 2 + self.instruction.in_flight

    @property
    def ahead(self) -> int:
        """The steps that copies run ahead by."""
        return self.instruction.schedule.stages - 1 - self.instruction.in_flight

    def obstacle(self) -> str | None:
        for layout in self.instruction.layouts:
            rows, width = layout.shape
            rows_at_once = self.threads // self._per_row(layout)
            if width % layout.chunk or rows % rows_at_once or rows_at_once % 4:
                return f"{self.threads} threads cannot share a tile of {rows} by {width} evenly"
        return None

    def _per_row(self, layout: TileLayout) -> int:
        """The threads that copy neighbouring chunks of a row."""
        return gcd(layout.shape[1] // layout.chunk, self.threads)

    def synchronize_subgroup(self) -> None:
        build.barrier()

    @abstractmethod
    def _start(self, chunks: Chunks, step: Index, end: Index) -> Callable[[], None]:
        """Starts a step's copies, if it comes before `end`. Returns what must follow them."""

    @abstractmethod
    def _wait(self, pending: int) -> None:
        """Waits for this thread's copies, but for those of the latest `pending` steps."""

    def run(self, kernel: Kernel, tiling: Tiling, feeds: Sequence[Feed], finish: Finish) -> None:
        instruction, stages = self.instruction, self.instruction.schedule.stages
        place = instruction.place(kernel.thread_id())
        work = tiling.work(kernel.block_id())

        def fetch(step: Index, stage: Index) -> Callable[[], None]:
            def chunks(step: Index) -> Iterator[Chunk]:
                for feed, origin in zip(feeds, (work.row, work.column), strict=True):
                    yield from self._chunks(feed, tiling, work, origin, place.thread, step, stage)

            return self._start(chunks, step, work.end_step)

        def prime(stage: ir.Value) -> None:
            fetch(work.first_step + stage, Index(stage))()

        def advance(step: ir.Value, stage: ir.Value, vacant: ir.Value, *sums: ir.Value) -> Sums:
            self._wait(self.ahead - 1)
            instruction.accept_thread_writes()
            build.barrier()
            complete = fetch(Index(step) + self.ahead, Index(vacant))
            lhs, rhs = (feed.tile(Index(stage)) for feed in feeds)
            added = instruction.multiply(place, lhs, rhs, sums)
            complete()
            return [*(next_stage(number, stages)[0] for number in (stage, vacant)), *added]

        has_steps = work.first_step.below(work.end_step)
        build.if_(has_steps, lambda: rolled_for(0, self.ahead, 1, prime))
        start = [build.constant(0), build.constant(self.ahead), *instruction.zeros()]
        _, _, *sums = rolled_for(work.first_step.raw, work.end_step.raw, 1, advance, start)
        self._wait(0)
        finish(work, instruction.results(sums))

    def _chunks(
        self,
        feed: Feed,
        tiling: Tiling,
        work: Work,
        origin: Index,
        thread: Index,
        step: Index,
        stage: Index,
    ) -> Iterator[Chunk]:
        """Rows and columns past the edge repeat the first: their results are never stored."""
        layout, tile = feed.layout, feed.tile(stage)
        rows, width = layout.shape
        per_row = self._per_row(layout)
        free, depth = layout.orient(thread // per_row, thread % per_row * layout.chunk)
        first_free, first_depth = origin + free, step * layout.depth + depth
        downs, alongs = (
            range(0, rows, self.threads // per_row),
            range(0, width, per_row * layout.chunk),
        )
        for down, along in itertools.product(downs, alongs):
            free_shift, depth_shift = layout.orient(down, along)
            outer, _ = feed.free.clamp(first_free + free_shift)
            summed, inside = tiling.depth.clamp(first_depth + depth_shift)
            indices = subscripts(feed.operand, work.batch | outer | summed)
            offset = tile.at(free, depth, free_shift, depth_shift)
            yield Chunk(feed.source, indices, inside, feed.ring, offset)


class AsyncCopies(_ThreadCopies):
    """`cp.async` moves chunks straight to workgroup memory, several steps ahead."""

    name = "async"
    needs = "async_copy"

    @property
    def most_stages(self) -> int:
        row_bytes = self.instruction.schedule.tile_k * self.instruction.product.element_bytes
        return self.fewest_stages + (1 if row_bytes >= 128 else 2)

    @property
    def slowdown(self) -> float:
        return 1.3 if self.ahead > 1 else 1.5

    def _start(self, chunks: Chunks, step: Index, end: Index) -> Callable[[], None]:
        length = self.instruction.product.chunk

        def copy_all() -> None:
            for chunk in chunks(step):
                read = [] if chunk.inside is True else [build.select(chunk.inside, length, 0)]
                build.op(
                    "nvgpu.device_async_copy",
                    [chunk.ring, chunk.offset, chunk.source, *chunk.indices, *read],
                    [ir.Type.parse("!nvgpu.device.async.token")],
                    segments=(1, 1, 1, len(chunk.indices), len(read)),
                    dstElements=ir.IntegerAttr.get(build.index_type(), length),
                    bypassL1=ir.UnitAttr.get(),
                )

        build.if_(step.below(end), copy_all)
        build.op("nvvm.cp.async.commit.group")  # An empty group too, so that counts stay the same.
        return lambda: None

    def _wait(self, pending: int) -> None:
        build.op("nvvm.cp.async.wait.group", n=ir.IntegerAttr.get(build.int_type(32), pending))


class RegisterCopies(_ThreadCopies):
    """Chunks are loaded before a step's arithmetic, and stored after it."""

    name = "registers"
    needs = None

    @property
    def most_stages(self) -> int:
        return self.fewest_stages

    @property
    def slowdown(self) -> float:
        return 1.6

    def _start(self, chunks: Chunks, step: Index, end: Index) -> Callable[[], None]:
        # Past the end it copies the last step again: a branch would make the loads wait.
        length = self.instruction.product.chunk
        copies = list(chunks(step.min(end - 1)))
        loaded = [load_aligned(chunk.source, chunk.indices, length) for chunk in copies]

        def store_all() -> None:
            for chunk, values in zip(copies, loaded, strict=True):
                kept = values if chunk.inside is True else build.select(chunk.inside, values, 0)
                store_aligned(kept, chunk.ring, [chunk.offset])

        return store_all

    def _wait(self, pending: int) -> None:
        pass
