"""Loads and stores by many threads at once, checked against bounds and alignment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.clusters import localize
from lowerdeck.simulator.findings import Finding
from lowerdeck.simulator.memory import Region, bad_access, describe_range, region_number
from lowerdeck.simulator.observer import Access, Ordering
from lowerdeck.simulator.values import Array, spread, take

_STRING_LIMIT = 1 << 20
_STEPS_PER_ACCESS = 25
"""An access takes as long as this many other instructions of a few threads."""


@dataclass(frozen=True)
class Manner:
    """How an instruction accesses memory. The fields are those of `Access`."""

    size: int
    alignment: int = 1
    ordering: Ordering | None = None
    phase: Literal["whole", "start", "end"] = "whole"
    started_at: int = 0


def load(threads: Threads, addresses: Array, manner: Manner) -> Array:
    """A row of bytes for each address. An access that faults reads zeros, if the run goes on."""
    image = np.zeros((1, manner.size), np.uint8)
    for region, rows, positions in touch(threads, addresses, manner, reads=True):
        if rows is None:
            return region.gather(positions, manner.size)
        image = spread(image, len(threads)).copy()
        image[rows] = region.gather(positions, manner.size)
    return image


def store(threads: Threads, addresses: Array, image: Array, manner: Manner) -> None:
    threads.batch.changes += 1
    if (order := threads.batch.contention_order(len(threads))) is not None:
        threads, addresses, image = threads.take(order), take(addresses, order), take(image, order)
    addresses = spread(addresses, max(len(addresses), len(image)))
    for region, rows, positions in touch(threads, addresses, manner, writes=True, stored=image):
        region.scatter(positions, image if rows is None else take(image, rows))


def load_string(threads: Threads, address: int) -> str:
    """The C string that the first of `threads` sees at `address`."""
    region = threads.batch.region(region_number(address))
    available = region.base + region.size - address if region else 1
    manner = Manner(min(max(available, 1), _STRING_LIMIT))
    image = load(threads.take(np.zeros(1, int)), np.array([address], np.uint64), manner)
    return image.tobytes().partition(b"\0")[0].decode(errors="replace")


def touch(
    threads: Threads,
    addresses: Array,
    manner: Manner,
    *,
    reads: bool = False,
    writes: bool = False,
    stored: Array | None = None,
) -> Iterator[tuple[Region, Array | None, Array]]:
    """Check an access and show it to the observers.

    Yields each region that it reaches, the rows that reach it (None for all) and their positions.
    """
    threads.batch.steps += _STEPS_PER_ACCESS
    if threads.batch.shape.cluster:
        threads, addresses = localize(threads, addresses)
    verb = "writes" if writes else "reads"
    for region, rows in _regions(threads, addresses, manner.size, verb):
        who, where = (threads, addresses) if rows is None else (threads.take(rows), addresses[rows])
        if int(np.bitwise_or.reduce(where)) & (manner.alignment - 1):
            _report_misaligned(who, region, where, manner, verb)
        positions = region.positions(where, who)
        if observers := threads.batch.machine.observers:
            image = stored if stored is None or rows is None else take(stored, rows)
            access = Access(
                who,
                region,
                spread(where, len(who)),
                spread(positions, len(who)),
                manner.size,
                reads,
                writes,
                None if image is None else spread(image, len(who)),
                manner.ordering,
                manner.phase,
                manner.started_at,
            )
            for observer in observers:
                observer.accessed(access)
        yield region, rows, positions


def _within(region: Region | None, addresses: Array, size: int) -> Array:
    if region is None or region.freed or region.size < size:
        return np.zeros(len(addresses), bool)
    return addresses - np.uint64(region.base) <= np.uint64(region.size - size)


def _regions(
    threads: Threads, addresses: Array, size: int, verb: str
) -> Iterator[tuple[Region, Array | None]]:
    batch = threads.batch
    region = batch.region(region_number(int(addresses[0])))
    if region and _within(region, addresses, size).all():
        yield region, None
        return
    numbers = region_number(addresses)
    for number in np.unique(numbers).tolist():
        region = batch.region(number)
        inside = _within(region, addresses, size)
        if len(outside := np.flatnonzero((numbers == number) & ~inside)):
            what = describe_range(region, int(addresses[outside[0]]), size, threads.op)
            batch.machine.fault(bad_access(region, threads.event(outside[0], f"{verb} {what}")))
        if region and inside.any():
            yield region, np.flatnonzero(inside)


def _report_misaligned(
    threads: Threads, region: Region, addresses: Array, manner: Manner, verb: str
) -> None:
    row = int(np.flatnonzero(addresses & np.uint64(manner.alignment - 1))[0])
    what = describe_range(region, int(addresses[row]), manner.size, threads.op)
    action = f"{verb} {what}, at an address that is not a multiple of {manner.alignment}"
    threads.batch.machine.fault(Finding("misaligned", threads.event(row, action)))
