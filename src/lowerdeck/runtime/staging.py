"""Copies host arrays to a device and back, keeping their alignment and their overlaps."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lowerdeck.errors import Diagnostic, SourceLocation
from lowerdeck.runtime.device import ALLOCATION_ALIGNMENT, Device, LocatedError, Stream
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.view import View, as_numpy

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Staging:
    """Device copies of host views. Views whose bytes overlap share one allocation."""

    def __init__(self, device: Device, stream: Stream) -> None:
        self._device = device
        self._stream = stream
        self._allocations: list[int] = []
        self._pairs: dict[int, tuple[View, View]] = {}

    def upload(self, views: dict[int, View], labels: Sequence[str]) -> Iterator[tuple[int, View]]:
        """Yields the device's copy of each view, by its index in `labels`."""
        for start, stop, members in merge_spans(views):
            label = " and ".join(labels[index] for index in sorted(members))
            address = self._device.allocate(
                stop - start, label, self._stream, start % ALLOCATION_ALIGNMENT
            )
            self._allocations.append(address)
            if stop > start:
                self._device.write(address, _host_bytes(start, stop - start), self._stream)
            for index in members:
                host = views[index]
                copy = host._replace(address=address + host.address - start)
                self._pairs[index] = host, copy
                yield index, copy

    def download(self, indices: Sequence[int]) -> None:
        """Waits for the device, and copies these views back unless they are read-only."""
        self._device.synchronize(self._stream)
        for index in self._pairs.keys() & indices:
            host, copy = self._pairs[index]
            if host.writable:
                download(self._device, copy, self._stream, into=as_numpy(host))

    def release(self) -> None:
        while self._allocations:
            self._device.free(self._allocations.pop(), self._stream)


def download(
    device: Device, view: View, stream: Stream, into: NDArray[Any] | None = None
) -> NDArray[Any]:
    """The elements of a device's view as a NumPy array. Bytes between them are left alone."""
    import numpy as np

    if into is None:
        into = np.empty_like(as_numpy(view), order="C")
    if not view.size:
        return into
    if view.is_contiguous and into.flags.c_contiguous:
        device.read(view.address, _host_bytes(into.ctypes.data, into.nbytes), stream)
    else:
        into[...], _ = _read_span(device, view, stream)
    return into


def copy_elements(
    device: Device, source: View, destination: View, stream: Stream, where: SourceLocation | None
) -> None:
    if source.shape != destination.shape:
        message = f"cannot copy shape {source.shape} to shape {destination.shape}"
        raise LocatedError(Diagnostic("error", where, message))
    if not (source.is_contiguous and destination.is_contiguous):
        _assign(device, destination, download(device, source, stream), stream)
    elif size := source.size * source.element_size:
        device.copy(destination.address, source.address, size, stream)


def fill_elements(device: Device, view: View, value: Any, stream: Stream) -> None:
    if not view.is_contiguous:
        _assign(device, view, value, stream)
    elif view.size:
        device.fill(view.address, get_element(view.element).encode(value), view.size, stream)


def _assign(device: Device, view: View, values: ArrayLike, stream: Stream) -> None:
    """Sets the elements of a device's view, whatever its strides, by way of the host."""
    if view.size:
        elements, covered = _read_span(device, view._replace(writable=True), stream)
        elements[...] = values
        device.write(view.span()[0], covered, stream)


def _read_span(device: Device, view: View, stream: Stream) -> tuple[NDArray[Any], memoryview]:
    """A host copy of all the bytes that `view` covers, as its elements and as those bytes."""
    import numpy as np

    start, stop = view.span()
    covered = np.empty(stop - start, np.uint8)
    device.read(start, covered.data, stream)
    address = covered.ctypes.data + view.address - start
    return as_numpy(view._replace(address=address), covered), covered.data


def _host_bytes(address: int, size: int) -> memoryview:
    return as_numpy(View(address, "ui8", (size,), (1,))).data


def merge_spans(views: dict[int, View]) -> list[tuple[int, int, list[int]]]:
    """The disjoint ranges of bytes that `views` cover, each with the keys of its views."""
    merged: list[tuple[int, int, list[int]]] = []
    for (start, stop), index in sorted((view.span(), index) for index, view in views.items()):
        if merged and start < merged[-1][1]:
            first, last, members = merged.pop()
            merged.append((first, max(last, stop), [*members, index]))
        else:
            merged.append((start, stop, [index]))
    return merged
