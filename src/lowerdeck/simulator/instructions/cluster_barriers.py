"""The barrier of a cluster, and the addresses and ranks within one."""

from __future__ import annotations

import numpy as np

from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.clusters import Clusters, in_block_of_rank
from lowerdeck.simulator.observer import Ordering
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, rule
from lowerdeck.simulator.values import Array

_FIRST_OBJECT = 64
"""Above the numbers of named barriers, and below the addresses of mbarriers."""


class _ClusterBarrier:
    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._clusters = batch.unit(Clusters)
        self._arrivals = np.zeros(batch.lane_count, int)

    def arrive(self, threads: Threads, *, releases: bool) -> None:
        self._batch.changes += 1
        self._arrivals[threads.lanes] += 1
        if releases:
            self._signal(threads, Ordering(releases=True, scope="block"))

    def gate(self, threads: Threads) -> Array:
        """Threads that have returned are not waited for."""
        batch, passes = self._batch, np.zeros(len(threads), bool)
        rounds = self._arrivals[threads.lanes]
        for number in np.unique(rounds):
            arrived = (self._arrivals >= max(number, 1)).reshape(batch.block_count, -1).sum(axis=1)
            complete = (arrived >= batch.running)[self._clusters.members].all(axis=1)
            passes |= (rounds == number) & complete[threads.blocks]
        if passes.any():
            batch.changes += 1
            self._signal(threads.take(np.flatnonzero(passes)), Ordering(True, scope="block"))
        return passes

    def _signal(self, threads: Threads, ordering: Ordering) -> None:
        objects = (_FIRST_OBJECT + self._arrivals[threads.lanes] % 2).astype(np.uint64)
        visitors = threads.visiting(self._clusters.leaders[threads.blocks])
        for observer in self._batch.machine.observers:
            observer.signalled(visitors, objects, ordering)


@rule("nvvm.cluster.arrive", "nvvm.cluster.arrive.relaxed")
def _arrive(op: Op) -> Effect:
    releases = not op.name.endswith("relaxed")
    return Effect(lambda t: t.batch.unit(_ClusterBarrier).arrive(t, releases=releases))


define(
    "nvvm.cluster.wait",
    Effect(lambda _: None, lambda t: t.batch.unit(_ClusterBarrier).gate(t), polls=True),
)
define("nvvm.mapa", in_block_of_rank)
