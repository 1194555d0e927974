"""Values arranged by subgroup and lane, for the instructions that reach across lanes."""

from __future__ import annotations

import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.values import Array, spread


class Subgroups:
    """The subgroups that some `threads`, in the order of their lanes, belong to."""

    def __init__(self, threads: Threads) -> None:
        self.size = threads.batch.subgroup_size
        self.lane = threads.in_subgroup
        is_first = np.diff(threads.subgroups, prepend=-1) != 0
        self.first_rows = np.flatnonzero(is_first)
        self.index = np.cumsum(is_first) - 1
        """For each row, its subgroup among these."""
        self.count = len(self.first_rows)
        self.are_full = len(threads) == self.count * self.size

    def table(self, value: Array) -> Array:
        """`value` indexed by subgroup and lane. Lanes that take no part hold zero."""
        shape = (self.count, self.size, *value.shape[1:])
        if self.are_full:
            return spread(value, len(self.lane)).reshape(shape)
        table = np.zeros(shape, value.dtype)
        table[self.index, self.lane] = value
        return table

    def rows(self, table: Array) -> Array:
        """The inverse of `table`."""
        return (
            table.reshape(-1, *table.shape[2:]) if self.are_full else table[self.index, self.lane]
        )

    def read(self, value: Array, lanes: Array) -> Array:
        """What each thread finds in another lane of its subgroup."""
        found: Array = self.table(value)[self.index, lanes & (self.size - 1)]
        return found

    def ballot(self, predicate: Array) -> Array:
        """For each thread, a mask of the lanes of its subgroup in which `predicate` holds."""
        bits = (predicate != 0).astype(np.uint64) << self.lane.astype(np.uint64)
        masks: Array = np.bitwise_or.reduceat(bits, self.first_rows)[self.index]
        return masks
