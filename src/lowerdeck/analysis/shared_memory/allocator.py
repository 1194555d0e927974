"""Places blocks of memory in one pool, given only their sizes, alignments and lifetimes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from math import gcd
from typing import NamedTuple

_MAX_CELLS = 1 << 18
"""Pools up to this many bytes, more than any chip has, are planned to the byte."""


class Request(NamedTuple):
    """`size` bytes, live from time `first` to `last` inclusive. `alignment` is a power of two."""

    size: int
    alignment: int
    first: int
    last: int


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment


def allocate(requests: Sequence[Request]) -> list[int]:
    """The offset of each request. Requests that are live at the same time share no byte.

    First fit, largest first. Where that leaves holes, a few other orders are tried.
    """
    _, lower_bound = peak(requests)
    cell = _cell_bytes(requests, lower_bound)
    attempts = []
    for order in _ORDERS:
        attempts.append(_first_fit(requests, order, cell))
        if pool_size(requests, attempts[-1]) == lower_bound:
            break
    return min(attempts, key=lambda offsets: pool_size(requests, offsets))


def pool_size(requests: Sequence[Request], offsets: Sequence[int]) -> int:
    return max(
        (at + request.size for request, at in zip(requests, offsets, strict=True)), default=0
    )


def peak(requests: Sequence[Request]) -> tuple[int, int]:
    """The earliest time at which the most bytes are live, and those bytes: no pool is smaller."""
    changes: defaultdict[int, int] = defaultdict(int)
    for request in requests:
        changes[request.first] += request.size
        changes[request.last + 1] -= request.size
    peak_time = peak_bytes = live_bytes = 0
    for time in sorted(changes):
        live_bytes += changes[time]
        if live_bytes > peak_bytes:
            peak_time, peak_bytes = time, live_bytes
    return peak_time, peak_bytes


_Order = Callable[[Request], tuple[int, ...]]

_ORDERS: tuple[_Order, ...] = (
    lambda request: (-request.size,),
    lambda request: (-request.alignment, request.size % request.alignment > 0, -request.size),
    lambda request: (request.first, -request.last),
    lambda request: (-request.last, request.first),
    lambda request: (request.first - request.last, -request.size),
)


def _cell_bytes(requests: Sequence[Request], peak_bytes: int) -> int:
    """The unit of planning: a power of two that keeps bit sets short, whatever the sizes."""
    common = gcd(*(request.size for request in requests))
    return max(common & -common, 1 << (peak_bytes // _MAX_CELLS).bit_length())


def _first_fit(requests: Sequence[Request], order: _Order, cell: int) -> list[int]:
    times = sorted({request.first for request in requests})
    occupancy = _Occupancy(len(times))
    offsets = [0] * len(requests)
    for index, request in sorted(enumerate(requests), key=lambda item: order(item[1])):
        lifetime = range(bisect_left(times, request.first), bisect_right(times, request.last))
        cells = align_up(request.size, cell) // cell
        start = _first_gap(occupancy.during(lifetime), cells, max(request.alignment // cell, 1))
        occupancy.add(((1 << cells) - 1) << start, lifetime)
        offsets[index] = start * cell
    return offsets


def _first_gap(taken: int, length: int, alignment: int) -> int:
    """The lowest multiple of `alignment` at which `length` bits of `taken` are clear."""
    if length == 0:
        return 0
    # Smear each taken bit downwards, until a clear bit marks the start of a long enough gap.
    smeared = 1
    while smeared < length:
        shift = min(smeared, length - smeared)
        taken |= taken >> shift
        smeared += shift
    aligned, period = 1, alignment
    while period < taken.bit_length():
        aligned |= aligned << period
        period *= 2
    starts = aligned & ~taken
    return (
        (starts & -starts).bit_length() - 1 if starts else align_up(taken.bit_length(), alignment)
    )


class _Occupancy:
    """Which cells are taken when: a segment tree over time, with a bit set at each node.

    Two lifetimes overlap exactly when one contains the other's start. Each block is therefore
    filed under its whole lifetime and under its start, and a query joins O(log n) nodes.
    """

    def __init__(self, duration: int) -> None:
        self._leaves = 1 << duration.bit_length()
        self._live_throughout = [0] * (2 * self._leaves)
        self._starting_within = [0] * (2 * self._leaves)

    def add(self, cells: int, lifetime: range) -> None:
        for node in self._nodes_spanning(lifetime):
            self._live_throughout[node] |= cells
        for node in self._nodes_containing(lifetime.start):
            self._starting_within[node] |= cells

    def during(self, lifetime: range) -> int:
        taken = 0
        for node in self._nodes_spanning(lifetime):
            taken |= self._starting_within[node]
        for node in self._nodes_containing(lifetime.start):
            taken |= self._live_throughout[node]
        return taken

    def _nodes_spanning(self, lifetime: range) -> Iterator[int]:
        low, high = lifetime.start + self._leaves, lifetime.stop + self._leaves
        while low < high:
            if low & 1:
                yield low
            if high & 1:
                yield high - 1
            low, high = (low + 1) // 2, high // 2

    def _nodes_containing(self, time: int) -> Iterator[int]:
        node = time + self._leaves
        while node:
            yield node
            node //= 2
