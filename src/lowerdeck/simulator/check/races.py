"""The observer that finds data races and reads of uninitialised workgroup memory."""

from __future__ import annotations

from array import array
from dataclasses import dataclass

import numpy as np

from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.check.ordering import HappensBefore
from lowerdeck.simulator.check.shadow import (
    OTHER_READ,
    OTHER_UPDATE,
    READ,
    UPDATE,
    WRITE,
    Shadow,
    lanes_of,
    times_of,
)
from lowerdeck.simulator.findings import Event, Finding
from lowerdeck.simulator.memory import Region, describe_range
from lowerdeck.simulator.observer import Access, Observer, Ordering
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.values import Array, group

_PLAIN, _ATOMIC_IN_BLOCK, _ATOMIC = range(3)
_WRITING = (WRITE, UPDATE, OTHER_UPDATE)


@dataclass(frozen=True)
class _Footprint:
    """An access with one row for each granule that it covers."""

    access: Access
    shadow: Shadow
    granules: Array
    threads: Threads

    def event(self, row: int, remark: str = "") -> Event:
        access = self.access
        address = int(access.addresses[row * self.shadow.granule // access.size])
        verb = _verb(_atomicity(access), writes=access.writes)
        what = describe_range(access.region, address, access.size, self.threads.op)
        return self.threads.event(row, f"{verb} {what}{remark}")

    def stored(self, rows: Array) -> Array:
        assert self.access.stored is not None
        return self.access.stored.reshape(-1, self.shadow.granule)[rows]


def _atomicity(access: Access) -> int:
    if access.ordering is None:
        return _PLAIN
    return _ATOMIC if access.ordering.scope == "device" else _ATOMIC_IN_BLOCK


def _verb(atomicity: int, *, writes: bool) -> str:
    return ("" if atomicity == _PLAIN else "atomically ") + ("writes" if writes else "reads")


class RaceDetector(Observer):
    """Stores of equal bytes to one place do not count as racing with each other."""

    def __init__(self) -> None:
        self.launch_ended()

    def launch_ended(self) -> None:
        self._order = HappensBefore()
        self._shadows: dict[Region, Shadow] = {}
        # By time. Time 0 stands for no access.
        self._ops: list[Op | None] = [None]
        self._atomicities = array("b", [_PLAIN])

    def batch_began(self, batch: Batch) -> None:
        self._order.begin(batch)
        self._shadows = {r: shadow for r, shadow in self._shadows.items() if r.space == "global"}
        self._starts: dict[int, int] = {}
        """For the batch's time at which asynchronous accesses began, our own."""

    def blocks_synchronized(self, batch: Batch, blocks: Array) -> None:
        self._order.synchronize_blocks(blocks, len(self._ops))

    def subgroups_synchronized(self, threads: Threads) -> None:
        self._order.synchronize_subgroups(threads, len(self._ops))

    def fenced(self, threads: Threads, ordering: Ordering) -> None:
        if threads.batch.target:
            self._order.fence(threads, ordering, len(self._ops))

    def signalled(self, threads: Threads, objects: Array, ordering: Ordering) -> None:
        self._order.atomic(threads, objects, ordering, len(self._ops), writes=ordering.releases)

    def accessed(self, access: Access) -> None:
        region, threads = access.region, access.threads
        if region.space in ("private", "constant") or threads.batch.target is None:
            return
        time = len(self._ops)
        self._ops.append(threads.op)
        self._atomicities.append(_atomicity(access))
        if ordering := access.ordering:
            if region.space == "workgroup":
                ordering = Ordering(ordering.acquires, ordering.releases, "block")
            self._order.atomic(threads, access.addresses, ordering, time + 1, writes=access.writes)

        if region not in self._shadows:
            self._shadows[region] = Shadow(region)
        shadow = self._shadows[region]
        granules = shadow.granules(access.positions, access.size)
        parts = access.size // shadow.granule
        footprint = _Footprint(
            access, shadow, granules, threads.repeat(parts) if parts > 1 else threads
        )
        if access.reads and region.space == "workgroup" and access.phase != "end":
            self._check_initialized(footprint)
        if not self._is_after_barrier(access, shadow):
            for kind in shadow.tables:
                if access.writes or kind in _WRITING:
                    self._check_against(footprint, kind)
        if access.phase == "start":
            self._starts.setdefault(threads.batch.time, time)
        else:
            self._record(footprint, time)

    def _is_after_barrier(self, access: Access, shadow: Shadow) -> bool:
        """Whether a barrier parts `access` from every record that it could conflict with."""
        if access.phase == "end" or not shadow.has_one_block(access.threads.batch):
            return False
        newest = shadow.last_access if access.writes else shadow.last_write
        return newest < self._order.all_synchronized

    def _check_initialized(self, footprint: _Footprint) -> None:
        written = footprint.shadow.table(WRITE).take(footprint.granules)
        if UPDATE in footprint.shadow.tables:
            written |= footprint.shadow.tables[UPDATE].take(footprint.granules)
        if not written.all():
            event = footprint.event(int(np.argmin(written)), ", which nothing has written")
            footprint.threads.batch.machine.report(Finding("uninitialized-read", event))

    def _check_against(self, footprint: _Footprint, kind: int) -> None:
        access, threads = footprint.access, footprint.threads
        records = footprint.shadow.tables[kind].take(footprint.granules)
        if access.phase == "end":
            rows = np.flatnonzero(times_of(records) >= self._starts.get(access.started_at, 2**31))
            self._report(footprint, rows, records, kind, " before that is waited for")
            return
        suspects = records != 0
        if access.ordering is not None:
            suspects &= ~self._are_atomic_together(footprint, records)
        if not len(rows := np.flatnonzero(suspects)):
            return
        earlier, later = (
            (records, threads) if suspects.all() else (records[rows], threads.take(rows))
        )
        rows = rows[self._order.unordered(lanes_of(earlier), times_of(earlier), later)]
        if len(rows) and kind == WRITE and access.stored is not None:
            size = footprint.shadow.granule
            present = access.region.gather(footprint.granules[rows] * size, size)
            rows = rows[(present != footprint.stored(rows)).any(axis=1)]
        self._report(footprint, rows, records, kind)

    def _are_atomic_together(self, footprint: _Footprint, records: Array) -> Array:
        threads = footprint.threads
        atomicities = np.frombuffer(self._atomicities, np.int8)[times_of(records)]
        weaker = np.minimum(atomicities, _atomicity(footprint.access))
        blocks = (lanes_of(records) - self._order.first_lane) // threads.batch.width
        together: Array = weaker >= np.where(blocks == threads.blocks, _ATOMIC_IN_BLOCK, _ATOMIC)
        return together

    def _record(self, footprint: _Footprint, time: int) -> None:
        access, shadow, granules = footprint.access, footprint.shadow, footprint.granules
        records = footprint.threads.lanes + ((time << 32) + self._order.first_lane)
        shadow.last_access = time
        if access.writes:
            shadow.last_write = time
        if not access.writes:
            shadow.add_sharer(READ, granules, records, access.threads.batch)
        elif access.ordering is not None:
            shadow.add_sharer(UPDATE, granules, records, access.threads.batch)
            if access.ordering.scope != "device":
                winners = shadow.table(UPDATE).take(granules)
                apart = np.flatnonzero(~self._are_atomic_together(footprint, winners))
                self._report(footprint, apart, winners, UPDATE)
        else:
            shadow.table(WRITE)[granules] = records
            if access.threads.batch.function.polls:
                # The write now answers for them, which keeps the search behind a lock short.
                shadow.forget_reads(granules)
            if (shadow.table(WRITE).take(granules) != records).any():
                self._check_simultaneous_stores(footprint, records)

    def _check_simultaneous_stores(self, footprint: _Footprint, records: Array) -> None:
        order, _ = group(footprint.granules)
        first, second = order[:-1], order[1:]
        clash = footprint.granules[first] == footprint.granules[second]
        clash &= records[first] != records[second]
        clash &= (footprint.stored(first) != footprint.stored(second)).any(axis=1)
        earlier = np.zeros_like(records)
        earlier[second] = records[first]
        self._report(footprint, second[clash], earlier, WRITE)

    def _report(
        self, footprint: _Footprint, rows: Array, records: Array, kind: int, remark: str = ""
    ) -> None:
        """One race for each instruction among the `records` at `rows`."""
        batch = footprint.threads.batch
        times, firsts = np.unique(times_of(records[rows]), return_index=True)
        for time, row in zip(times.tolist(), rows[firsts].tolist(), strict=True):
            op, lane = self._ops[time], lanes_of(records[row]) - self._order.first_lane
            assert op is not None
            verb = _verb(self._atomicities[time], writes=kind not in (READ, OTHER_READ))
            other = batch.event(
                int(lane), op, f"{verb} it{remark or ', with nothing to order the two'}"
            )
            batch.machine.report(Finding("race", footprint.event(row), (other,)))
