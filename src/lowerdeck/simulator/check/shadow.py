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
        one_block = self._is_workgroup and not batch.shape.cluster
        latest = self.table(kind)
        displaced = latest.take(granules)
        latest[granules] = records
        winners = lanes_of(latest.take(granules))
        for losers in (displaced, records):
            # Reversed, so that the lowest lane stays; of the winners, the highest did.
            rows = np.flatnonzero((losers != 0) & (lanes_of(losers) != winners))[::-1]
            if len(rows) and one_block:
                self.table(kind + 1)[granules[rows]] = losers[rows]
            elif len(rows):
                self._add_other(kind + 1, granules[rows], losers[rows], winners[rows], batch.width)

    def _add_other(
        self, kind: int, granules: Array, records: Array, winners: Array, block_width: int
    ) -> None:
        others, home = self.table(kind), winners // block_width
        kept = others.take(granules)
        replaceable = (kept == 0) | (lanes_of(kept) // block_width == home)
        others[granules] = np.where(replaceable, records, kept)
        if (foreign := lanes_of(records) // block_width != home).any():
            others[granules[foreign]] = records[foreign]
