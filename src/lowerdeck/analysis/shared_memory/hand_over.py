"""Finds the barriers that reusing bytes needs.

Before a buffer's first access, every thread must be done with whatever held those bytes last:
another buffer, or the same allocation one iteration ago. A walk through the kernel keeps the set of
bytes accessed since the last barrier, and asks for a new one only where a lifetime starts on them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.analysis.barriers import is_barrier
from lowerdeck.analysis.control_flow import is_loop
from lowerdeck.analysis.shared_memory.lifetimes import Lifetime, Timeline


def hand_over_barriers(
    kernel: ir.Operation, timeline: Timeline, buffers: Sequence[tuple[range, Lifetime]]
) -> list[ir.Operation]:
    """The ops that need a barrier before them, given each buffer's bytes and lifetime."""
    walk = _Walk(timeline, buffers)
    walk.region(kernel.regions[0], 0, place=True)
    return walk.barriers


class _Walk:
    """Sets of bytes are integers, with one bit for each span between two buffer boundaries."""

    def __init__(self, timeline: Timeline, buffers: Sequence[tuple[range, Lifetime]]) -> None:
        self.barriers: list[ir.Operation] = []
        self._timeline = timeline
        self._claimed: defaultdict[ir.Operation, int] = defaultdict(int)
        self._accessed: defaultdict[ir.Operation, int] = defaultdict(int)

        boundaries = sorted({edge for span, _ in buffers for edge in (span.start, span.stop)})
        bit = {boundary: 1 << index for index, boundary in enumerate(boundaries)}
        for span, lifetime in buffers:
            cells = bit[span.stop] - bit[span.start]
            for op in (lifetime.start, lifetime.renewal):
                if op is not None:
                    self._claimed[op] |= cells
            for op in lifetime.accesses:
                self._accessed[op] |= cells

    def region(self, region: ir.Region, busy: int, *, place: bool) -> int:
        """The bytes that may be in use after `region`, given those in use before it.

        Without `place`, this only looks ahead, and counts on no barrier that is yet to be placed.
        """
        blocks = list(region.blocks)
        irregular = [block for block in blocks if not self._timeline.is_straight(block)]
        # In a cycle of branches, any of these blocks may have run before any other.
        from_cycles = 0
        for block in irregular if place else ():
            from_cycles |= self._block(block, 0, place=False)
        for block in blocks:
            if self._timeline.is_straight(block):
                busy = self._block(block, busy, place=place)
            else:
                busy |= self._block(block, busy | from_cycles, place=place)
        return busy

    def _block(self, block: ir.Block, busy: int, *, place: bool) -> int:
        for op in ir.ops_in(block):
            if place and busy & self._claimed.get(op, 0):
                self.barriers.append(op)
                busy = 0
            if len(op.regions) > 0:
                busy = self._nested(op, busy, place=place)
            elif is_barrier(op):
                busy = 0
            busy |= self._accessed.get(op, 0)
        return busy

    def _nested(self, op: ir.Operation, busy: int, *, place: bool) -> int:
        repeats = is_loop(op)
        if repeats and place:
            busy = self._nested(op, busy, place=False)
        after = busy if repeats else 0
        for region in op.regions:
            after |= self.region(region, busy, place=place)
        return after
