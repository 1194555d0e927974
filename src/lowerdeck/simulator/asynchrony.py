"""Accesses that start at one instruction and end at a later wait.

Each ends as late as the program allows, so a missing wait shows in the results too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.batch import Batch, Threads
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect
from lowerdeck.simulator.values import Array, spread

Engine = Literal["copy", "bulk", "wgmma"]
"""Each has its own commit groups."""


@dataclass(frozen=True)
class InFlight:
    """A read, or a write of `image`, with a row for each address."""

    threads: Threads
    addresses: Array
    manner: Manner
    image: Array | None = None

    def finish(self, rows: Array) -> None:
        threads, addresses = self.threads.take(rows), self.addresses[rows]
        if self.image is None:
            access.load(threads, addresses, self.manner)
        else:
            access.store(threads, addresses, self.image[rows], self.manner)


def _in_flight(threads: Threads, addresses: Array, manner: Manner) -> InFlight:
    # The copy of `threads` keeps the issuing instruction when the original moves on.
    ending = replace(manner, phase="end", started_at=threads.batch.time)
    return InFlight(threads.repeat(1), spread(addresses, len(threads)), ending)


def start_read(threads: Threads, addresses: Array, manner: Manner) -> tuple[Array, InFlight]:
    image = access.load(threads, addresses, replace(manner, phase="start"))
    return spread(image, len(threads)), _in_flight(threads, addresses, manner)


def start_write(threads: Threads, addresses: Array, image: Array, manner: Manner) -> InFlight:
    list(access.touch(threads, addresses, replace(manner, phase="start"), writes=True))
    return replace(_in_flight(threads, addresses, manner), image=spread(image, len(threads)))


class Queue:
    """The accesses of one engine, in each thread's commit groups."""

    def __init__(self, batch: Batch) -> None:
        self._committed = np.zeros(batch.lane_count, int)
        self._pending: list[tuple[InFlight, Array, Array]] = []
        """With the rows that have not ended, and the group of each."""
        batch.at_end.append(lambda: self._finish(self._committed + 1))

    def add(self, flight: InFlight) -> None:
        lanes = flight.threads.lanes
        self._pending.append((flight, np.arange(len(lanes)), self._committed[lanes]))

    def commit(self, threads: Threads) -> None:
        self._committed[threads.lanes] += 1

    def wait(self, threads: Threads, groups_left: int) -> None:
        """A `groups_left` of -1 also ends the accesses that are not committed."""
        bound = np.zeros_like(self._committed)
        bound[threads.lanes] = self._committed[threads.lanes] - groups_left
        self._finish(bound)

    def _finish(self, bound: Array) -> None:
        pending, self._pending = self._pending, []
        for flight, rows, groups in pending:
            if (due := groups < bound[flight.threads.lanes[rows]]).any():
                flight.finish(rows[due])
            if not due.all():
                self._pending.append((flight, rows[~due], groups[~due]))


def _queues(batch: Batch) -> dict[Engine, Queue]:
    return defaultdict(lambda: Queue(batch))


def queue(threads: Threads, engine: Engine) -> Queue:
    return threads.batch.unit(_queues)[engine]


def commit_group(engine: Engine) -> Effect:
    return Effect(lambda threads: queue(threads, engine).commit(threads))


def wait_group(engine: Engine, attribute: str) -> Callable[[Op], Effect]:
    """The rule for a wait, whose `attribute` says how many groups may stay in flight."""

    def decode(op: Op) -> Effect:
        groups_left = op.integer(attribute)
        return Effect(lambda threads: queue(threads, engine).wait(threads, groups_left))

    return decode
