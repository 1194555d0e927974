"""Which of the author's threads each lane is, given where the merged thread was launched."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.merging.lanes import Column, Lanes, combine
from lowerdeck.passes.merging.plan import MergePlan
from lowerdeck.runtime.spec import Dim3


class Identities:
    """Builds the ids at the insertion point. Those that the kernel does not use die later."""

    def __init__(
        self,
        plan: MergePlan,
        lanes: Lanes,
        block_multiple: Dim3,
        grid: Sequence[ir.Value],
        block: Sequence[ir.Value],
    ) -> None:
        """`grid` and `block` are the author's."""
        self._plan, self._lanes, self._grid, self._block = plan, lanes, grid, block
        self._within = plan.block_divisor(block_multiple)
        self.columns: dict[tuple[str, int], Column] = {}
        """By the name of the op that asks, and its axis."""
        self._launched: list[Column] = []
        self._genuine: list[Column] = []
        keeps_blocks = plan.keeps_blocks_apart(block_multiple)
        for axis in range(3):
            self.columns["gpu.grid_dim", axis] = [grid[axis]] * lanes.count
            self.columns["gpu.block_dim", axis] = [block[axis]] * lanes.count
            is_regrouped = plan.threads[axis] > 1 or plan.packing[axis] > 1
            if not keeps_blocks and (is_regrouped or (axis == 1 and plan.may_pack_rows)):
                self._by_position(axis)
            else:
                self._by_block(axis)

    def launched(self) -> Column | None:
        """Whether the author launched each lane at all. None if all were."""
        return _conjunction(self._launched)

    def genuine(self) -> Column | None:
        """False for a lane of a block past the grid's end, which repeats the last block's work."""
        return _conjunction(self._genuine)

    def _each(self, make: Callable[[int, int], ir.Value], axis: int) -> Column:
        """`make` takes a lane's thread and block coordinates along `axis`."""
        once = cache(make)
        return [once(place[axis], place[3 + axis]) for place in self._lanes.coordinates]

    def _by_block(self, axis: int) -> None:
        plan, name = self._plan, "xyz"[axis]
        spacing = plan.spacing_along(axis)
        first_thread = _first_lane(build.gpu_index("thread_id", name), plan.threads[axis], spacing)
        first_block = _scaled(build.gpu_index("block_id", name), plan.blocks[axis])
        thread = cache(lambda lane: _shifted(first_thread, lane * spacing))

        @cache
        def block(lane: int) -> ir.Value:
            if lane == 0:
                return first_block
            last = build.arith("subi", self._grid[axis], 1)
            return build.arith("minui", _shifted(first_block, lane), last)

        def position(thread_lane: int, block_lane: int) -> ir.Value:
            start = build.arith("muli", block(block_lane), self._block[axis])
            return build.arith("addi", start, thread(thread_lane))

        def is_genuine(_: int, lane: int) -> ir.Value:
            return build.compare("ult", _shifted(first_block, lane), self._grid[axis])

        self.columns["gpu.thread_id", axis] = self._each(lambda lane, _: thread(lane), axis)
        self.columns["gpu.block_id", axis] = self._each(lambda _, lane: block(lane), axis)
        self.columns["gpu.global_id", axis] = self._each(position, axis)
        if plan.blocks[axis] > 1:
            self._genuine.append(self._each(is_genuine, axis))

    def _by_position(self, axis: int) -> None:
        """The launched threads form one row, in which the author's blocks leave no mark."""
        factor, spacing = self._plan.threads[axis], self._plan.spacing_along(axis)
        own, size = build.gpu_index("global_id", "xyz"[axis]), self._block[axis]
        first = _first_lane(own, factor, spacing)
        position = cache(lambda lane: _shifted(first, lane * spacing))

        def leader(lane: int) -> int:
            """The first of the lanes that are known to be in one block with `lane`."""
            return lane - lane % self._within[axis]

        block = cache(lambda lane: build.arith("divui", position(lane), size))
        thread = cache(lambda lane: build.arith("remui", position(lane), size))
        extent = build.arith("muli", self._grid[axis], size)
        exists = cache(lambda lane: build.compare("ult", position(lane), extent))

        def thread_id(lane: int, _: int) -> ir.Value:
            return _shifted(thread(leader(lane)), (lane - leader(lane)) * spacing)

        self.columns["gpu.global_id", axis] = self._each(lambda lane, _: position(lane), axis)
        self.columns["gpu.block_id", axis] = self._each(lambda lane, _: block(leader(lane)), axis)
        self.columns["gpu.thread_id", axis] = self._each(thread_id, axis)
        self._launched.append(self._each(lambda lane, _: exists(leader(lane)), axis))


def _first_lane(own: ir.Value, factor: int, spacing: int) -> ir.Value:
    """Each run of `spacing` launched threads covers `factor` such runs of the author's."""
    if spacing == 1:
        return _scaled(own, factor)
    start = _scaled(build.arith("divui", own, spacing), spacing * factor)
    return build.arith("addi", start, build.arith("remui", own, spacing))


def _scaled(value: ir.Value, factor: int) -> ir.Value:
    return value if factor == 1 else build.arith("muli", value, factor)


def _shifted(value: ir.Value, distance: int) -> ir.Value:
    return value if distance == 0 else build.arith("addi", value, distance)


def _conjunction(columns: Sequence[Column]) -> Column | None:
    once = cache(lambda flags: combine("andi", flags))
    return [once(flags) for flags in zip(*columns, strict=True)] or None
