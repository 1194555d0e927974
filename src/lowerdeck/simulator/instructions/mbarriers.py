"""PTX's barrier objects in workgroup memory, which count arrivals and bytes in phases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.clusters import localize
from lowerdeck.simulator.observer import Ordering
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, family, rule
from lowerdeck.simulator.values import Array, group, spread

_SIZE = 8
_USE = Manner(_SIZE, _SIZE, Ordering(scope="block"))
ONE = np.ones(1, int)


@dataclass
class MBarrier:
    block: int = 0
    address: int = 0
    expected: int = 0
    missing: int = 0
    missing_bytes: int = 0
    phase: int = 0
    deferred: list[Callable[[], None]] = field(default_factory=list)
    """The ends of the copies that report here. They run when a thread would otherwise wait."""

    def signal(self, threads: Threads, phase: int, *, releases: bool) -> None:
        """Phases of either parity are separate objects, so a late waiter acquires only its own."""
        objects = np.full(len(threads), self.address + 1 + phase % 2, np.uint64)
        visitors = threads.visiting(np.full(len(threads), self.block))
        for observer in threads.batch.machine.observers:
            observer.signalled(visitors, objects, Ordering(not releases, releases, "block"))

    def arrive(self, threads: Threads, counts: Array, *, releases: bool = True) -> Array:
        """The phase in which each thread arrived."""
        threads.batch.changes += 1
        phases, counts, done = np.empty(len(threads), np.uint64), spread(counts, len(threads)), 0
        while done < len(threads):
            if self.missing <= 0:
                self.end_copies()
            stop = done + 1 + np.count_nonzero(np.cumsum(counts[done:-1]) < self.missing)
            if releases:
                self.signal(threads.take(np.arange(done, stop)), self.phase, releases=True)
            phases[done:stop] = self.phase
            self.missing -= int(counts[done:stop].sum())
            self.add_bytes(0)
            done = int(stop)
        return phases

    def add_bytes(self, count: int) -> None:
        self.missing_bytes += count
        if self.missing == 0 and self.missing_bytes == 0:
            self.phase, self.missing = self.phase + 1, self.expected

    def end_copies(self) -> None:
        deferred, self.deferred = self.deferred, []
        for end in deferred:
            end()


def _table(_: Batch) -> dict[int, MBarrier]:
    return defaultdict(MBarrier)


def barriers(threads: Threads, pointer: Array) -> Iterator[tuple[MBarrier, Array]]:
    """Each barrier that `threads` name, with the rows that name it."""
    access.load(threads, pointer, _USE)
    threads, pointer = localize(threads, pointer)
    keys = threads.hosts << 32 | pointer.astype(np.uint32)
    order, starts = group(keys)
    for rows in np.split(order, starts[1:]):
        yield threads.batch.unit(_table)[int(keys[rows[0]])], rows


def _initialize(threads: Threads, pointer: Array, count: Array) -> None:
    access.store(threads, pointer, np.zeros((1, _SIZE), np.uint8), Manner(_SIZE, _SIZE))
    for barrier, rows in barriers(threads, pointer):
        barrier.block = int(threads.blocks[rows[0]])
        barrier.address = int(spread(pointer, len(threads))[rows[0]])
        barrier.expected = barrier.missing = int(spread(count, len(threads))[rows[0]])
        barrier.phase = barrier.missing_bytes = 0


define("nvvm.mbarrier.init", Effect(_initialize))
define("nvvm.mbarrier.inval", lambda _: None)


@family(r"nvvm\.mbarrier\.arrive(_drop)?(\.nocomplete|\.expect_tx)?")
def _arrive(op: Op) -> Effect:
    expects, drops = op.name.endswith("expect_tx"), "drop" in op.name
    releases = not op.integer("relaxed")

    def arrive(threads: Threads, pointer: Array, amount: Array = ONE) -> Array:
        tokens = np.empty(len(threads), np.uint64)
        for barrier, rows in barriers(threads, pointer):
            amounts = spread(amount, len(threads))[rows]
            counts = np.ones_like(amounts) if expects else amounts
            barrier.missing_bytes += int(amounts.sum()) if expects else 0
            barrier.expected -= int(counts.sum()) if drops else 0
            tokens[rows] = barrier.arrive(threads.take(rows), counts, releases=releases)
        return tokens

    return Effect(arrive)


@rule("nvvm.mbarrier.expect_tx", "nvvm.mbarrier.complete_tx")
def _count_bytes(op: Op) -> Effect:
    sign = 1 if "expect" in op.name else -1

    def count_bytes(threads: Threads, pointer: Array, amount: Array) -> None:
        threads.batch.changes += 1
        for barrier, rows in barriers(threads, pointer):
            barrier.add_bytes(sign * int(spread(amount, len(threads))[rows].sum()))

    return Effect(count_bytes)


def _has_passed(threads: Threads, pointer: Array, wanted: Array, *_: Array) -> Array:
    """`wanted` is a phase's parity or an arrival's token, of which only the parity counts."""
    passed = np.zeros(len(threads), bool)
    for barrier, rows in barriers(threads, pointer):
        parities = spread(wanted, len(threads))[rows] & 1
        if (parities == barrier.phase % 2).any():
            barrier.end_copies()
        passed[rows] = parities != barrier.phase % 2
        if passed[rows].any():
            barrier.signal(threads.take(rows[passed[rows]]), barrier.phase - 1, releases=False)
    return passed


@rule("nvvm.mbarrier.test.wait", "nvvm.mbarrier.try_wait")
def _test(_: Op) -> Effect:
    return Effect(lambda *operands: _has_passed(*operands).view(np.uint8), polls=True)


@family(r"nvvm\.mbarrier\.try_wait\.parity|asm mbarrier\.try_wait\.parity.*")
def _wait(op: Op) -> Effect:
    """MLIR's form of the instruction includes the loop around it."""
    if op.has_result:
        raise NotImplementedError("a result")
    return Effect(lambda *_: None, gate=_has_passed, polls=True)
