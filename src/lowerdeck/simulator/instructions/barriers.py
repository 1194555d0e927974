"""Barriers among the threads of a block or a subgroup."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.findings import Finding
from lowerdeck.simulator.observer import Ordering
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, Effect, family, rule
from lowerdeck.simulator.values import Array, spread

_NAMED_BARRIERS = 16
_RUNNING = -1
_RELEASED = -2


class _BlockBarrier:
    """As on a GPU, it opens when every thread that has not returned waits, wherever it waits."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._sites: list[Op] = []
        self._state = np.full(batch.lane_count, _RUNNING)
        """For a waiting lane, the index of its site."""
        self._waiting = np.zeros(batch.block_count, int)

    def gate(self, threads: Threads) -> Array | None:
        batch = self._batch
        arriving = self._state[threads.lanes] == _RUNNING
        if len(threads) == batch.block_size * batch.block_count and arriving.all():
            self._announce(np.arange(batch.block_count))
            return None
        if threads.op not in self._sites:
            self._sites.append(threads.op)
        self._state[threads.lanes[arriving]] = self._sites.index(threads.op)
        self._waiting += np.bincount(threads.blocks[arriving], minlength=batch.block_count)
        if len(complete := np.flatnonzero((self._waiting == batch.running) & (batch.running > 0))):
            self._open(complete)
        passes: Array = self._state[threads.lanes] == _RELEASED
        self._state[threads.lanes[passes]] = _RUNNING
        return passes

    def _open(self, blocks: Array) -> None:
        batch = self._batch
        by_block = self._state.reshape(batch.block_count, -1)
        sites = by_block[blocks, : batch.block_size]
        if len(divergent := np.flatnonzero(sites.min(axis=1) != sites.max(axis=1))):
            self._report_divergence(blocks[divergent[0]], sites[divergent[0]])
        by_block[blocks, : batch.block_size] = np.where(sites >= 0, _RELEASED, sites)
        self._waiting[blocks] = 0
        batch.changes += 1
        self._announce(blocks)

    def _announce(self, blocks: Array) -> None:
        for observer in self._batch.machine.observers:
            observer.blocks_synchronized(self._batch, blocks)

    def _report_divergence(self, block: int, sites: Array) -> None:
        batch, first_lane = self._batch, block * self._batch.width
        waiter = int(np.flatnonzero(sites >= 0)[0])
        absent = int(np.flatnonzero(sites != sites[waiter])[0])
        barrier, count = self._sites[sites[waiter]], np.count_nonzero(sites == sites[waiter])
        action = f"waits at a barrier that {count} of the block's {len(sites)} threads reach"
        if sites[absent] >= 0:
            other = batch.event(
                first_lane + absent, self._sites[sites[absent]], "waits here instead"
            )
        else:
            other = batch.event(first_lane + absent, batch.function.op, "has left the kernel")
        event = batch.event(first_lane + waiter, barrier, action)
        batch.machine.report(Finding("divergent-barrier", event, (other,)))


@dataclass
class _Generation:
    """One use of a named barrier."""

    number: int
    arrived: int = 0


class _NamedBarriers:
    """PTX's barriers for a stated number of threads, which are counted in whole subgroups."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._current: dict[tuple[int, int], _Generation] = {}
        self._joined: dict[int, tuple[int, _Generation, int]] = {}
        """For a waiting subgroup: the object that it acquires, its generation and the count."""

    def arrive(self, threads: Threads, name: Array, count: Array, *, waits: bool = False) -> None:
        names, counts = spread(name, len(threads)), spread(count, len(threads))
        for subgroup, row in zip(*np.unique(threads.subgroups, return_index=True), strict=True):
            if waits and subgroup in self._joined:
                continue
            key = (int(threads.blocks[row]), int(names[row]) % _NAMED_BARRIERS)
            generation = self._current.setdefault(key, _Generation(0))
            generation.arrived += self._batch.subgroup_size
            if generation.arrived >= counts[row]:
                self._current[key] = _Generation(generation.number + 1)
            number = 2 * key[1] + generation.number % 2
            self._signal(threads, subgroup, number, Ordering(releases=True, scope="block"))
            if waits:
                self._joined[subgroup] = (number, generation, int(counts[row]))

    def gate(self, threads: Threads, name: Array, count: Array) -> Array:
        self.arrive(threads, name, count, waits=True)
        passes = np.zeros(len(threads), bool)
        for subgroup in np.unique(threads.subgroups):
            number, generation, expected = self._joined[subgroup]
            if generation.arrived >= expected:
                del self._joined[subgroup]
                self._signal(threads, subgroup, number, Ordering(acquires=True, scope="block"))
                passes |= threads.subgroups == subgroup
        return passes

    def _signal(self, threads: Threads, subgroup: int, number: int, ordering: Ordering) -> None:
        self._batch.changes += 1
        members = threads.take(np.flatnonzero(threads.subgroups == subgroup))
        for observer in self._batch.machine.observers:
            observer.signalled(members, np.full(len(members), number, np.uint64), ordering)


def _nothing(*_: object) -> None:
    return None


@rule("nvvm.barrier0", "nvvm.barrier", "rocdl.barrier", "rocdl.s.barrier", "rocdl.s.barrier.wait")
@rule("asm s_barrier", "asm s_waitcnt")
def _barrier(op: Op) -> Effect | Compute:
    if op.has_result:
        raise NotImplementedError("a reduction")
    if op.name == "asm s_waitcnt" and "s_barrier" not in op.string("asm_string"):
        return _nothing
    if len(op.operand_types) == 2:
        return Effect(
            _nothing,
            lambda threads, *operands: threads.batch.unit(_NamedBarriers).gate(threads, *operands),
            converges=True,
            polls=True,
        )
    return Effect(_nothing, lambda threads, *_: threads.batch.unit(_BlockBarrier).gate(threads))


@rule("nvvm.barrier.arrive")
def _arrive(_: Op) -> Effect:
    def arrive(threads: Threads, *operands: Array) -> None:
        name, count = (np.zeros(1, int), *operands)[-2:]
        threads.batch.unit(_NamedBarriers).arrive(threads, name, count)

    return Effect(arrive, converges=True)


def synchronize_subgroups(threads: Threads, *_: Array) -> None:
    for observer in threads.batch.machine.observers:
        observer.subgroups_synchronized(threads)


@rule("nvvm.bar.warp.sync", "llvm.amdgcn.wave.barrier")
def _subgroup_barrier(_: Op) -> Effect:
    return Effect(synchronize_subgroups, converges=True)


@family(r"rocdl\.(s\.(barrier\.signal|nop|sleep|setprio|wait.*)|sched\..*|iglp\.opt)")
@family(r"nvvm\.(nanosleep|prefetch|setmaxregister|griddepcontrol|fence\.(proxy.*|mbarrier\.init))")
@family(r"asm (fence\.(proxy|mbarrier_init)|prefetch|setmaxnreg).*")
def _without_effect(_: Op) -> Compute:
    """Hints, and waits for hardware that the simulator does not have."""
    return _nothing
