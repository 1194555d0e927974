"""Checks each access to workgroup memory against the buffer that the source names.

Lowered code has a single pool, in which an index past one buffer lands in the next, and a buffer
that takes over another's bytes finds them written. Source locations lead back to the buffers.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect
from lowerdeck.analysis.kernel_spec import SHARED_BYTES
from lowerdeck.analysis.shared_memory import Buffer, plan_shared_memory
from lowerdeck.passes.convert_to_dynamic_shared_memory import ConvertToDynamicSharedMemory
from lowerdeck.passes.sink_workgroup_buffers import SinkWorkgroupBuffers
from lowerdeck.pipelines.pipeline import Step
from lowerdeck.simulator.batch import Batch
from lowerdeck.simulator.findings import Finding, Kind
from lowerdeck.simulator.memory import Part, Region, describe_range
from lowerdeck.simulator.observer import Access, Observer
from lowerdeck.simulator.op import Op

_TO_THE_END = 2**31
_ANY = -1


@dataclass(frozen=True)
class _Buffer:
    number: int
    """`_ANY` if no other buffer can leave anything in its bytes."""
    start: int
    size: int
    label: str


_Reach = dict[str, list[_Buffer]]
"""The buffers that the accesses at each location can mean."""


class WorkgroupBuffers(Observer):
    """Pass `record` to the compiler as a hook, then this object to `check` as an observer."""

    def __init__(self) -> None:
        self._kernels: dict[str, _Reach] = {}

    @contextmanager
    def record(self, step: Step, module: ir.Operation) -> Iterator[None]:
        if step.name == ConvertToDynamicSharedMemory.name:
            # The pass begins with this, and it changes the plan.
            SinkWorkgroupBuffers().run(module)
            for kernel in ir.kernels(module):
                if SHARED_BYTES not in kernel.attributes and not ir.find(kernel, "func.call"):
                    self._kernels[ir.symbol_name(kernel)] = _reach(kernel)
        yield

    def batch_began(self, batch: Batch) -> None:
        self._reach = self._kernels.get(batch.function.op.string("sym_name"), {})
        self._writers = np.full(len(batch.workgroup.data), _ANY, np.int16)
        """For each byte, the buffer through which it was last written."""
        batch.workgroup.part_at = partial(self._part_at, batch.workgroup)

    def _part_at(self, pool: Region, op: Op, address: int) -> Part | None:
        """The buffer that holds `address`, or else the first that `op` can mean."""
        parts = [
            Part(each.label, pool.base + each.start, min(each.size, pool.size - each.start))
            for each in self._reach.get(op.site, [])
        ]
        holding = [part for part in parts if 0 <= address - part.base < part.size]
        return next(iter(holding or parts), None)

    def accessed(self, access: Access) -> None:
        if access.region.space != "workgroup" or not self._reach:
            return
        op = access.threads.op
        buffers = self._reach.get(op.site, []) if op.name.startswith("llvm.") else []
        if buffers and (row := _first_outside(access, buffers)) is not None:
            _report("out-of-bounds", access, row)
            return
        number = buffers[0].number if len(buffers) == 1 else _ANY
        if access.reads and number != _ANY:
            writers = self._writers.take(access.positions)
            if (stale := (writers != _ANY) & (writers != number)).any():
                remark = ", which holds what an earlier buffer left"
                _report("uninitialized-read", access, int(np.argmax(stale)), remark)
        if access.writes:
            self._writers[access.positions[:, None] + np.arange(access.size)] = number


def _first_outside(access: Access, buffers: list[_Buffer]) -> int | None:
    lowest, highest = int(access.addresses.min()), int(access.addresses.max())
    spans = [(access.region.base + each.start, each.size - access.size) for each in buffers]
    if any(start <= lowest and highest <= start + room for start, room in spans):
        return None
    addresses = access.addresses.view(np.int64)
    inside = [(addresses >= start) & (addresses <= start + room) for start, room in spans]
    within = np.any(inside, axis=0)
    return None if within.all() else int(np.argmin(within))


def _reach(kernel: ir.Operation) -> _Reach:
    plan = plan_shared_memory(kernel)
    places = [(placed.buffer, placed.offset, placed.request.size) for placed in plan.placements]
    places += [(buffer, plan.size, _TO_THE_END) for buffer in plan.dynamic]
    reach: _Reach = defaultdict(list)
    unknown = {str(ir.Location.unknown(kernel.context))}
    for number, (buffer, start, size) in enumerate(places):
        tenants = sum(other < start + size and start < other + room for _, other, room in places)
        is_reused = tenants > 1 and size != _TO_THE_END
        found = _Buffer(number if is_reused else _ANY, start, size, _label(buffer))
        accesses = buffer.uses.accesses
        for location in {str(access.op.location) for access in accesses}:
            reach[location].append(found)
        unknown.update(str(a.op.location) for a in accesses if Effect.ESCAPE in a.effect)
    return {location: buffers for location, buffers in reach.items() if location not in unknown}


def _label(buffer: Buffer) -> str:
    if buffer.size is None:
        return "dynamic workgroup memory"
    if buffer.name.startswith(("%", "@")):
        return f"the workgroup buffer {buffer.name}"
    place = ir.source_location(buffer.location)
    return f"the workgroup buffer of line {place.line}" if place else "a workgroup buffer"


def _report(kind: Kind, access: Access, row: int, remark: str = "") -> None:
    threads, verb = access.threads, "writes" if access.writes else "reads"
    what = describe_range(access.region, int(access.addresses[row]), access.size, threads.op)
    threads.batch.machine.report(Finding(kind, threads.event(row, f"{verb} {what}{remark}")))
