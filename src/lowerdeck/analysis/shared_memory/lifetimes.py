"""When each workgroup buffer holds data, on a clock that counts the kernel's ops in order.

A lifetime is one stretch of code that all threads enter together, at its first op. It covers every
access, and each loop or divergent branch that it cannot stop inside. So two buffers whose lifetimes
do not overlap can share bytes, given a barrier before each starts.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect
from lowerdeck.analysis.barriers import holds_barrier
from lowerdeck.analysis.control_flow import is_loop, straight_blocks
from lowerdeck.analysis.shared_memory.buffers import Buffer
from lowerdeck.analysis.uniformity import Uniformity


class Lifetime(NamedTuple):
    first: int
    last: int
    start: ir.Operation | None = None
    """The op before which a barrier may go. None if the buffer lives as long as the kernel."""
    accesses: tuple[ir.Operation, ...] = ()
    """The ops at which some thread may still be using the buffer."""
    renewal: ir.Operation | None = None
    """The allocation, if a loop inside the lifetime repeats it: it hands over to itself."""


class Timeline:
    def __init__(self, kernel: ir.Operation, ops: Sequence[ir.Operation]) -> None:
        """`ops` is `ir.walk(kernel)`."""
        self._kernel = kernel
        self._time = {op: time for time, op in enumerate(ops)}
        self._uniformity = Uniformity(kernel)
        self._straight: dict[ir.Block, bool] = {}
        self._drains = [op for op in ops if _waits_for_all_copies(op)]

    def lifetime(self, buffer: Buffer) -> Lifetime:
        accesses = self._accesses(buffer)
        if not accesses:
            return Lifetime(0, len(self._time) - 1)
        first = self._path(min(accesses, key=self._time.__getitem__))
        last = self._path(max(accesses, key=self._time.__getitem__))
        allocation = [] if buffer.allocation is None else self._path(buffer.allocation)

        depth = 0
        while self._can_enter(first[depth:], last[depth:], allocation):
            depth += 1
        start, end_time = self._widen_over_branches(first[depth], last[depth])

        repeats = bool(allocation) and self._repeats(allocation[depth:], since=start)
        renewal = buffer.allocation if repeats else None
        return Lifetime(self._time[start], end_time, start, accesses, renewal)

    def is_straight(self, block: ir.Block) -> bool:
        """Whether the threads that enter its region run `block` together, in turn, at most once."""
        if block not in self._straight:
            entry, *others = block.region.blocks
            straight = straight_blocks(block.region) if others else set()
            self._straight[entry] = True
            for other in others:
                self._straight[other] = other in straight and self._uniformity.is_converged(other)
        return self._straight[block]

    def _accesses(self, buffer: Buffer) -> tuple[ir.Operation, ...] | None:
        """None if there is no telling when the accesses end."""
        if Effect.ESCAPE in buffer.uses.effect:
            return None
        found = []
        for access in buffer.uses.accesses:
            if Effect.ASYNC in access.effect:
                if (drain := self._drain_after(access.op)) is None:
                    return None
                found.append(drain)
            if access.effect != Effect.FREE:
                found.append(access.op)
        return tuple(found)

    def _drain_after(self, copy: ir.Operation) -> ir.Operation | None:
        """The first wait by which an asynchronous copy is sure to have finished."""
        if copy.name != "nvgpu.device_async_copy":
            return None
        for commit in ir.users(copy.result):
            if commit.name == "nvgpu.device_async_create_group" and commit.block == copy.block:
                blocks = {op.block for op in self._path(commit)}
                later = bisect_right(self._drains, self._time[commit], key=self._time.__getitem__)
                return next((op for op in self._drains[later:] if op.block in blocks), None)
        return None

    def _path(self, op: ir.Operation) -> list[ir.Operation]:
        """The ops that lead from the kernel's body down to `op`."""
        path = []
        while op != self._kernel:
            path.append(op)
            op = op.parent
        return path[::-1]

    def _can_enter(
        self, first: list[ir.Operation], last: list[ir.Operation], allocation: list[ir.Operation]
    ) -> bool:
        """Whether a lifetime from one path to the other fits inside the op that both start with."""
        op = first[0]
        if op != last[0] or len(first) == 1 or not self.is_straight(op.block):
            return False
        if is_loop(op) and op not in allocation:
            return False  # What one iteration writes, the next may read.
        region = first[1].block.region
        return bool(
            region == last[1].block.region and self._uniformity.is_converged(region.blocks[0])
        )

    def _widen_over_branches(
        self, start: ir.Operation, end: ir.Operation
    ) -> tuple[ir.Operation, int]:
        """Moves both ends of a lifetime out of blocks that may be skipped or repeated."""
        if self.is_straight(start.block) and self.is_straight(end.block):
            return start, self._end_time(end)
        blocks = list(start.block.region.blocks)
        if not self.is_straight(start.block):
            earlier = filter(self.is_straight, reversed(blocks[: blocks.index(start.block)]))
            start = ir.terminator(next(earlier))
        if not self.is_straight(end.block):
            for block in blocks[blocks.index(end.block) :]:
                if self.is_straight(block):
                    break
                end = ir.terminator(block)
        return start, self._end_time(end)

    def _repeats(self, path: list[ir.Operation], since: ir.Operation) -> bool:
        """Whether all threads may run the last op of `path` several times after one `since`."""
        if not path or self._time[path[-1]] < self._time[since]:
            return False
        if not any(is_loop(op) or self._may_be_in_cycle(op.block) for op in path):
            return False
        block = path[-1].block
        return self._uniformity.is_converged(block) or holds_barrier(block)

    def _may_be_in_cycle(self, block: ir.Block) -> bool:
        """A cycle through a block has a branch from there or later to there or earlier."""
        if self.is_straight(block):
            return False
        blocks = list(block.region.blocks)
        index = blocks.index(block)
        earlier = set(blocks[: index + 1])
        return any(target in earlier for later in blocks[index:] for target in later.successors)

    def _end_time(self, op: ir.Operation) -> int:
        """The time of the last op inside `op`."""
        while inner := [block for region in op.regions for block in region.blocks]:
            op = ir.terminator(inner[-1])
        return self._time[op]


def _waits_for_all_copies(op: ir.Operation) -> bool:
    return bool(op.name == "nvgpu.device_async_wait" and ir.attribute(op, "numGroups", 0) == 0)
