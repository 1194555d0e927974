"""What has been done to each part of a region, and by whom.

A record is a time in its high half and a lane in its low half; 0 is no record.
"""

from __future__ import annotations

import numpy as np

from lowerdeck.simulator.batch import Batch
from lowerdeck.simulator.memory import Region
from lowerdeck.simulator.values import Array

WRITE, READ, OTHER_READ, UPDATE, OTHER_UPDATE = range(5)
"""The tables: the last plain write, and two threads each that have read or atomically updated.

Two are enough to leave a witness whichever thread writes next.
"""
_COARSEST_GRANULE = 16
_SPARE = -1
"""A granule past the region. Sending unwanted rows there is quicker than leaving them out."""


def lanes_of(records: Array) -> Array:
    return records & 0xFFFFFFFF


def times_of(records: Array) -> Array:
    return records >> 32


class Shadow:
    """One record of each kind for each granule, which is as large as the accesses allow."""

    def __init__(self, region: Region) -> None:
        self._bytes = len(region.data)
        self._is_workgroup = region.space == "workgroup"
        self.granule = _COARSEST_GRANULE
        self.tables: dict[int, Array] = {}
        self.last_write = self.last_access = 0
        """The times of the newest records."""

    def has_one_block(self, batch: Batch) -> bool:
        """Whether each granule is out of reach of all blocks but one."""
        return self._is_workgroup and not batch.shape.cluster

    def granules(self, positions: Array, size: int) -> Array:
        """The granules of each access in turn."""
        bits = int(np.bitwise_or.reduce(positions)) | size
        if (finest := bits & -bits) < self.granule:
            parts = self.granule // finest
            self.tables = {kind: table.repeat(parts) for kind, table in self.tables.items()}
            self.granule = finest
        first = positions >> self.granule.bit_length() - 1
        if size == self.granule:
            return first
        return (first[:, None] + np.arange(size // self.granule)).ravel()

    def table(self, kind: int) -> Array:
        if kind not in self.tables:
            self.tables[kind] = np.zeros(self._bytes // self.granule + 1, np.int64)
        return self.tables[kind]

    def forget_reads(self, granules: Array) -> None:
        for kind in self.tables.keys() & {READ, OTHER_READ}:
            self.tables[kind][granules] = 0

    def add_sharer(self, kind: int, granules: Array, records: Array, batch: Batch) -> None:
        """Record a `READ` or an `UPDATE`, and keep beside it one by a thread that is far away."""
        latest = self.table(kind)
        displaced = latest.take(granules)
        latest[granules] = records
        winners = latest.take(granules)
        lost = winners != records
        won = np.flatnonzero(~lost) if (any_lost := lost.any()) else slice(None)
        earlier, later = displaced[won], records[won]
        if (differ := (earlier != 0) & (lanes_of(earlier) != lanes_of(later))).any():
            self._add_other(kind + 1, granules[won], earlier, later, differ, batch)
        if any_lost:
            self._add_other(kind + 1, granules, records, winners, lost, batch)

    def _add_other(
        self, kind: int, granules: Array, records: Array, winners: Array, mask: Array, batch: Batch
    ) -> None:
        """Rows go in reverse, so that the lowest lane stays; of the winners, the highest did."""
        others = self.table(kind)
        if self.has_one_block(batch):
            others[np.where(mask, granules, _SPARE)[::-1]] = records[::-1]
            return
        rows = np.flatnonzero(mask)[::-1]
        granules, records = granules[rows], records[rows]
        home = lanes_of(winners[rows]) // batch.width
        kept = others.take(granules)
        replaceable = (kept == 0) | (lanes_of(kept) // batch.width == home)
        others[granules] = np.where(replaceable, records, kept)
        if (foreign := lanes_of(records) // batch.width != home).any():
            others[granules[foreign]] = records[foreign]
