"""Lends one device's arrays to another, by copying them there and back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from lowerdeck.runtime.device import ALLOCATION_ALIGNMENT, Device, Stream
from lowerdeck.runtime.staging import merge_spans
from lowerdeck.runtime.view import View


def transfer(
    source: Device, origin: int, target: Device, destination: int, size: int, stream: Stream
) -> None:
    if size:
        data = memoryview(bytearray(size))
        source.read(origin, data, stream)
        target.write(destination, data, stream)


@contextmanager
def mirrored(
    values: Sequence[Any], home: Device, away: Device, stream: Stream
) -> Iterator[list[Any]]:
    """`values`, with each view moved to `away`. Views keep their alignment and their overlaps."""
    moved = list(values)
    views = {index: value for index, value in enumerate(values) if isinstance(value, View)}
    spans = [] if home is away else merge_spans(views)
    copies: list[int] = []
    try:
        for start, stop, members in spans:
            size, misalignment = stop - start, start % ALLOCATION_ALIGNMENT
            copies.append(away.allocate(size, "an argument", stream, misalignment))
            transfer(home, start, away, copies[-1], size, stream)
            for index in members:
                address = copies[-1] + views[index].address - start
                moved[index] = views[index]._replace(address=address)
        yield moved
        away.synchronize(stream)
        for (start, stop, members), copy in zip(spans, copies, strict=True):
            if any(views[index].writable for index in members):
                transfer(away, copy, home, start, stop - start, stream)
    finally:
        for copy in copies:
            away.free(copy, stream)
