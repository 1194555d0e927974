"""The pipeline in which one extra warp has TMA fill the stages, while the others multiply.

Each stage has two mbarriers: one says that it is full, the other that it is free again. Blocks
take tile after tile, so the next tile's operands arrive while this one's results are stored.

The blocks of a cluster need the same columns, and take turns to copy them for all. A stage is then
free once every block of the cluster has read it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import PERSISTENT
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import address_of, store_aligned, when
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.contraction.axes import Point, best_box
from lowerdeck.passes.contraction.copies.base import CopyEngine, Feed, Finish, next_stage
from lowerdeck.passes.contraction.instructions.base import Sums
from lowerdeck.passes.contraction.loops import rolled_for
from lowerdeck.passes.contraction.problem import Operand
from lowerdeck.passes.contraction.product import Side
from lowerdeck.passes.contraction.tiles import SwizzledLayout, TileLayout
from lowerdeck.passes.contraction.tiling import Tiling, Work, subscripts
from lowerdeck.passes.hopper import asynchronous
from lowerdeck.passes.hopper.wgmma import PANEL_BYTES
from lowerdeck.runtime import tensor_map

_MOST_BOX_ROWS = 256

Position = Sequence[ir.Value]
"""A stage of the ring, and the parity of the round."""


@dataclass(frozen=True)
class _Barriers:
    address: Index
    stages: int

    def full(self, stage: ir.Value) -> Index:
        return self.address + Index(stage) * asynchronous.MBARRIER_BYTES

    def free(self, stage: ir.Value) -> Index:
        return self.full(stage) + self.stages * asynchronous.MBARRIER_BYTES

    def after(self, stage: ir.Value, parity: ir.Value) -> Position:
        following, wraps = next_stage(stage, self.stages)
        return following, build.arith("xori", parity, wraps)


class TensorCopies(CopyEngine):
    name = "tma"
    needs = "tma"
    clusters = (1, 2)

    @property
    def most_stages(self) -> int:
        return 8

    @property
    def fewest_stages(self) -> int:
        return 1 + self.instruction.in_flight

    @property
    def threads(self) -> int:
        return self.instruction.threads + self.instruction.target.subgroup_size

    @property
    def _panel(self) -> int:
        return PANEL_BYTES // self.instruction.product.element_bytes

    @property
    def _cluster(self) -> int:
        return self.instruction.schedule.cluster

    def obstacle(self) -> str | None:
        product = self.instruction.product
        for side, layout in zip((product.lhs, product.rhs), self.instruction.layouts, strict=True):
            rows, width = layout.shape
            if not isinstance(layout, SwizzledLayout):
                return f"tma cannot feed {self.instruction.name}"
            if width % self._panel or rows > _MOST_BOX_ROWS:
                return f"tma copies at most {_MOST_BOX_ROWS} rows, of multiples of {self._panel}"
            shape = side.operand.memref.type.shape
            if len(shape) > tensor_map.MAX_RANK or max(shape) > tensor_map.MAX_SIZE:
                return "an operand has too many dimensions for tma, or too long a one"
            if not best_box(product, side, layout.extent):
                return "tma cannot follow an operand that is read with a stride"
        return None

    def _copied_rows(self, side: Side, layout: TileLayout) -> int:
        """Fewer than the tile has, if the whole operand has fewer: TMA is slow to make zeros."""
        size = Index(self.instruction.product.problem.sizes[side.free[0]]).static
        has_plain_rows = side.depth_major and len(side.free) == 1
        return min(size, layout.extent) if size and has_plain_rows else layout.shape[0]

    def blocks(self, tiles: Index) -> Index:
        return tiles.min(max(self.instruction.schedule.blocks // self._cluster, 1) * self._cluster)

    def source(self, side: Side, operand: Operand, layout: TileLayout) -> ir.Value:
        sides = best_box(self.instruction.product, side, layout.extent)
        sides |= {side.inner_depth: layout.depth, side.along: self._panel}
        if (rows := self._copied_rows(side, layout)) < layout.shape[0]:
            sides[side.free[0]] = rows
        lengths = {operand.dimension_of(loop): length for loop, length in sides.items()}
        box = tuple(lengths.get(number, 1) for number in range(len(operand.indices)))
        element = operand.memref.type.element_type
        type_ = tensor_map.TensorMapType(box, str(element), PANEL_BYTES, l2_promotion=PANEL_BYTES)
        unranked = ir.UnrankedMemRefType.get(element, None)
        array = build.value("memref.cast", [operand.memref], unranked)
        operands = [array, *map(build.constant, box)]
        return build.value("nvgpu.tma.create.descriptor", operands, ir.Type.parse(str(type_)))

    def synchronize_subgroup(self) -> None:
        asynchronous.synchronize_warp()

    def run(self, kernel: Kernel, tiling: Tiling, feeds: Sequence[Feed], finish: Finish) -> None:
        schedule, thread = self.instruction.schedule, asynchronous.by_warp(kernel.thread_id())
        if schedule.blocks <= self.instruction.target.units:
            kernel.op.attributes[PERSISTENT] = ir.UnitAttr.get()
        memory = kernel.shared([2 * schedule.stages], build.int_type(64))
        barriers = _Barriers(address_of(memory), schedule.stages)

        def initialize() -> None:
            asynchronous.initialize(barriers.full(thread.value), 1)
            asynchronous.initialize(barriers.free(thread.value), schedule.subgroups * self._cluster)
            build.op("nvvm.fence.mbarrier.init")
            asynchronous.publish_shared_writes()

        def for_each_tile(visit: Callable[[Work, Position], Position], parity: int) -> None:
            build.for_(
                kernel.block_id().raw,
                tiling.count.raw,
                build.gpu_index("grid_dim", "x"),
                lambda number, *position: visit(tiling.work(Index(number)), position),
                [build.constant(0), build.constant(parity, build.int_type(1))],
            )

        def produce() -> None:
            rank = kernel.block_id() % self._cluster
            # Every stage is free to begin with, and a new mbarrier has completed phase 1.
            for_each_tile(lambda w, at: self._produce(rank, tiling, feeds, barriers, w, at), 1)

        def consume() -> None:
            for_each_tile(lambda w, at: self._consume(thread, feeds, barriers, finish, w, at), 0)

        for feed in feeds:
            if self._copied_rows(feed.side, feed.layout) < feed.layout.shape[0]:
                self._clear(feed.ring, thread)
        build.if_(thread.below(schedule.stages), initialize)
        if self._cluster > 1:
            asynchronous.synchronize_cluster()
        else:
            build.barrier()
        is_producer = thread.equals(self.instruction.threads)
        build.if_(
            thread.below(self.instruction.threads), consume, lambda: build.if_(is_producer, produce)
        )
        if self._cluster > 1:  # A block's memory must outlast the arrivals of the others.
            asynchronous.synchronize_cluster()

    def _clear(self, ring: ir.Value, thread: Index) -> None:
        chunk = self.instruction.product.chunk
        zeros = build.constant(0, ir.VectorType.get([chunk], ring.type.element_type))
        start, stop = (thread * chunk).raw, ring.type.shape[0]
        rolled_for(start, stop, self.threads * chunk, lambda at: store_aligned(zeros, ring, [at]))
        asynchronous.publish_shared_writes()

    def _produce(
        self,
        rank: Index,
        tiling: Tiling,
        feeds: Sequence[Feed],
        barriers: _Barriers,
        work: Work,
        at: Position,
    ) -> Position:
        size = self.instruction.product.element_bytes

        elements = sum(self._copied_rows(f.side, f.layout) * f.layout.shape[1] for f in feeds)

        def fill(step: ir.Value, stage: ir.Value, parity: ir.Value) -> Position:
            full = barriers.full(stage)
            asynchronous.wait(barriers.free(stage), parity)
            asynchronous.arrive_expecting(full, elements * size)
            summed = tiling.depth.point(Index(step) * tiling.depth.tile)

            def load(feed: Feed, origin: Index, mask: ir.Value | None = None) -> None:
                point = work.batch | feed.free.point(origin) | summed
                self._load(feed, point, Index(stage), full, mask)

            lhs, rhs = feeds
            load(lhs, work.row)
            if self._cluster > 1:
                everyone = build.constant((1 << self._cluster) - 1, build.int_type(16))
                has_turn = (Index(step) % self._cluster).equals(rank)
                build.if_(has_turn, lambda: load(rhs, work.column, everyone))
            else:
                load(rhs, work.column)
            return barriers.after(stage, parity)

        return rolled_for(work.first_step.raw, work.end_step.raw, 1, fill, at)

    def _load(
        self, feed: Feed, point: Point, stage: Index, full: Index, mask: ir.Value | None
    ) -> None:
        """Starts a copy for each panel of the tile whose corner is `point`."""
        size = self.instruction.product.element_bytes
        pointer = ir.Type.parse("!llvm.ptr")
        descriptor = build.value("builtin.unrealized_conversion_cast", [feed.source], pointer)
        start = address_of(feed.ring) + feed.tile(stage).start * size
        *outer, last = subscripts(feed.operand, point)
        rows, width = feed.layout.shape
        for along in range(0, width, self._panel):
            corner = [Index(last) + along, *reversed(outer)]
            asynchronous.load_box(start + along * rows * size, descriptor, corner, full, mask)

    def _consume(
        self,
        thread: Index,
        feeds: Sequence[Feed],
        barriers: _Barriers,
        finish: Finish,
        work: Work,
        at: Position,
    ) -> Position:
        instruction = self.instruction
        place = instruction.place(thread)

        def release(stage: ir.Value) -> None:
            """The number of stages stands for none."""

            def arrive() -> None:
                if self._cluster > 1:
                    asynchronous.arrive_in_cluster(barriers.free(stage), place.lane)
                else:
                    asynchronous.arrive(barriers.free(stage))

            asynchronous.synchronize_warp()
            is_stage = Index(stage).below(barriers.stages)
            build.if_(build.arith("andi", place.lane.below(self._cluster), is_stage), arrive)

        def drain(
            step: ir.Value, stage: ir.Value, parity: ir.Value, previous: ir.Value, *sums: ir.Value
        ) -> Sums:
            asynchronous.wait(barriers.full(stage), parity)
            lhs, rhs = (feed.tile(Index(stage)) for feed in feeds)
            added = instruction.multiply(place, lhs, rhs, sums)
            release(previous if instruction.in_flight else stage)
            return [*barriers.after(stage, parity), stage, *added]

        start = [*at, build.constant(barriers.stages), *instruction.zeros()]
        stage, parity, last, *sums = rolled_for(
            work.first_step.raw, work.end_step.raw, 1, drain, start
        )
        results = instruction.results(sums)
        if instruction.in_flight:
            release(last)
        when(work.exists, lambda: finish(work, results))
        return stage, parity
