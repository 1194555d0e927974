"""Puts the analyses together: where each workgroup buffer of a kernel goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.aliases import WRITES, Access, Effect, origins
from lowerdeck.analysis.shared_memory import allocator
from lowerdeck.analysis.shared_memory.buffers import Buffer, find_buffers
from lowerdeck.analysis.shared_memory.hand_over import hand_over_barriers
from lowerdeck.analysis.shared_memory.lifetimes import Timeline

_ERASABLE_WRITES = WRITES | {"memref.copy", "linalg.copy", "memref.atomic_rmw"}


class Placement(NamedTuple):
    buffer: Buffer
    offset: int
    request: allocator.Request
    """The size, alignment and lifetime. Times are positions in the plan's `ops`."""


class SharedMemoryPlan(NamedTuple):
    """It refers to the kernel's ops, so changing the kernel voids it."""

    ops: Sequence[ir.Operation]
    """The kernel and all its ops, in program order."""
    placements: Sequence[Placement] = ()
    unread: Sequence[Buffer] = ()
    """Buffers that nothing reads. They get no bytes, and their writes are to be erased."""
    dynamic: Sequence[Buffer] = ()
    """The names of the user's dynamic memory, which starts at `size`."""
    barriers: Sequence[ir.Operation] = ()
    """The ops that need a barrier before them, because bytes change hands there."""

    @property
    def size(self) -> int:
        end = max((placed.offset + placed.request.size for placed in self.placements), default=0)
        return allocator.align_up(end, max((each.alignment for each in self.dynamic), default=1))

    @property
    def alignment(self) -> int:
        buffers = [*(placed.buffer for placed in self.placements), *self.dynamic]
        return max((buffer.alignment for buffer in buffers), default=1)

    def peak(self) -> tuple[int, list[Placement]]:
        """The time at which the most bytes are live, and the buffers that are live then."""
        time, _ = allocator.peak([placed.request for placed in self.placements])
        return time, [p for p in self.placements if p.request.first <= time <= p.request.last]


def plan_shared_memory(kernel: ir.Operation) -> SharedMemoryPlan:
    """Plans the buffers that a function or `gpu.launch` declares in its own body."""
    ops = ir.walk(kernel)
    buffers = find_buffers(kernel, ops)
    dynamic = [buffer for buffer in buffers if buffer.size is None]
    unread = _unread([buffer for buffer in buffers if buffer.size is not None])
    live = [buffer for buffer in buffers if buffer.size is not None and buffer not in unread]
    if not live:
        return SharedMemoryPlan(ops, unread=list(unread), dynamic=dynamic)

    timeline = Timeline(kernel, ops)
    lifetimes = [timeline.lifetime(buffer) for buffer in live]
    requests = [
        allocator.Request(buffer.size or 0, buffer.alignment, lifetime.first, lifetime.last)
        for buffer, lifetime in zip(live, lifetimes, strict=True)
    ]
    placements = list(map(Placement, live, allocator.allocate(requests), requests))
    spans = [range(placed.offset, placed.offset + placed.request.size) for placed in placements]
    barriers = hand_over_barriers(kernel, timeline, list(zip(spans, lifetimes, strict=True)))
    return SharedMemoryPlan(ops, placements, list(unread), dynamic, barriers)


def _unread(buffers: Sequence[Buffer]) -> dict[Buffer, None]:
    """The buffers whose only accesses are writes that reach no other kind of memory."""
    unread = {
        buffer: None
        for buffer in buffers
        if not buffer.uses.returned and all(map(_is_erasable, buffer.uses.accesses))
    }
    # A write through a select or a loop may go to several buffers: it stays if any of them does.
    owner = {value: buffer for buffer in unread for value in buffer.values}
    tied: defaultdict[Buffer | None, list[Buffer]] = defaultdict(list)
    for buffer in unread:
        for memref in {access.memref for access in buffer.uses.accesses}:
            for origin in origins(memref):
                tied[owner.get(origin)].append(buffer)
    needed = tied.pop(None, [])
    while needed:
        buffer = needed.pop()
        unread.pop(buffer, None)
        needed += tied.pop(buffer, ())
    return unread


def _is_erasable(access: Access) -> bool:
    op = access.op
    if op.name == "memref.dealloc":
        return True
    only_writes = access.effect == Effect.WRITE or Effect.ATOMIC in access.effect
    return only_writes and op.name in _ERASABLE_WRITES and not any(map(ir.users, op.results))
