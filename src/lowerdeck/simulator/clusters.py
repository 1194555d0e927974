"""Blocks that can reach each other's workgroup memory.

An address in another block of the cluster has that block's rank, plus one, above the local address.
"""

from __future__ import annotations

import math

import numpy as np

from lowerdeck.runtime.device import LaunchShape
from lowerdeck.simulator.batch import Batch, Threads, coordinates
from lowerdeck.simulator.findings import Finding
from lowerdeck.simulator.values import Array, spread

_RANK_SHIFT = 24
_LOCAL_BITS = (1 << _RANK_SHIFT) - 1


def cluster_period(shape: LaunchShape) -> int:
    """The fewest consecutive blocks that hold whole clusters."""
    cluster = shape.cluster or (1, 1, 1)
    axis = max((axis for axis in range(3) if cluster[axis] > 1), default=0)
    return math.prod(shape.grid[:axis]) * cluster[axis]


class Clusters:
    """Arrays are indexed by the batch's blocks."""

    def __init__(self, batch: Batch) -> None:
        grid, extent = batch.shape.grid, batch.shape.cluster or (1, 1, 1)
        blocks = np.arange(batch.block_count)
        self.size = math.prod(extent)
        self.ranks, self.leaders = np.zeros_like(blocks), blocks.copy()
        steps = np.zeros(self.size, int)
        for axis in range(3):
            stride = math.prod(grid[:axis])
            place = coordinates(blocks + batch.first_block, grid, axis) % extent[axis]
            self.ranks += place * math.prod(extent[:axis])
            self.leaders -= place * stride
            steps += coordinates(np.arange(self.size), extent, axis) % extent[axis] * stride
        self.members = self.leaders[:, None] + steps
        """By block and rank."""


def in_block_of_rank(addresses: Array, rank: Array | int) -> Array:
    mapped: Array = addresses & _LOCAL_BITS | (np.asarray(rank, np.uint64) + 1) << _RANK_SHIFT
    return mapped


def localize(threads: Threads, addresses: Array) -> tuple[Threads, Array]:
    """The same accesses with local addresses, by threads that visit the blocks meant."""
    batch, tags = threads.batch, addresses >> _RANK_SHIFT
    clusters = batch.unit(Clusters)
    if not (is_mapped := (tags > 0) & (tags <= clusters.size)).any():
        return threads, addresses
    ranks = np.where(is_mapped, tags.astype(int) - 1, clusters.ranks[threads.blocks])
    hosts = clusters.members[threads.blocks, ranks]
    if len(late := np.flatnonzero(batch.running[hosts] == 0)):
        action = "reaches into the workgroup memory of a block that has finished"
        batch.machine.fault(Finding("use-after-free", threads.event(late[0], action)))
    local = np.where(is_mapped, addresses & _LOCAL_BITS, addresses)
    return threads.visiting(hosts), spread(local, len(threads))
