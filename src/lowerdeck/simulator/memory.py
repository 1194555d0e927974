"""One address space for host code and kernels.

The high bits of an address number its region, and regions lie a terabyte apart, so an index that
is out of bounds never lands in a neighbour. Region 0 is the accessing block's workgroup memory:
its addresses are small, as on a GPU, and a cast to a generic pointer changes nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from lowerdeck.errors import DeviceError, SourceLocation
from lowerdeck.simulator.findings import Event, Fault, Finding
from lowerdeck.simulator.types import round_up
from lowerdeck.simulator.values import Array

if TYPE_CHECKING:
    from lowerdeck.simulator.batch import Threads
    from lowerdeck.simulator.op import Op

Space = Literal["global", "constant", "workgroup", "private"]

WORKGROUP_BASE = 1024
_REGION_BITS = 40
_COPY_ALIGNMENT = 16
_GARBAGE = 0xFF
"""Fills new workgroup and private memory. As a float of any width it is a NaN."""


def region_number(address: Any) -> Any:
    """The region nearest to an address, or to each of an array of addresses."""
    return (address + (1 << (_REGION_BITS - 1))) >> _REGION_BITS


@dataclass(frozen=True)
class Part:
    """A buffer of the source, within a region that pools several."""

    label: str
    base: int
    size: int


@dataclass(eq=False)
class Region:
    """An allocation. Workgroup and private ones hold a copy for each block or thread."""

    label: str
    space: Space
    base: int
    size: int
    data: Array
    stride: int = 0
    """The distance between the copies in `data`."""
    freed: Event | None = None
    part_at: Callable[[Op, int], Part | None] | None = None
    """Tells which buffer an instruction means by an address."""
    _views: dict[tuple[int, bool], Array] = field(default_factory=dict, repr=False)

    @classmethod
    def with_copies(cls, label: str, space: Space, base: int, size: int, copies: int) -> Region:
        stride = round_up(size, _COPY_ALIGNMENT)
        return cls(label, space, base, size, np.full(stride * copies, _GARBAGE, np.uint8), stride)

    def positions(self, addresses: Array, threads: Threads) -> Array:
        offsets = (addresses - np.uint64(self.base)).view(np.int64)
        if not self.stride:
            return offsets
        owners = threads.hosts if self.space == "workgroup" else threads.lanes
        positions: Array = offsets + owners * self.stride
        return positions

    def gather(self, positions: Array, size: int) -> Array:
        """A row of `size` bytes from each position."""
        items, index = self._items(positions, size)
        found = items.take(index) if items.flags.c_contiguous else items[index]
        return found.view(np.uint8).reshape(-1, size)

    def scatter(self, positions: Array, image: Array) -> None:
        """Write a row of `image` at each position. Of rows for one position, the last stays."""
        items, index = self._items(positions, image.shape[1])
        items[index] = np.ascontiguousarray(image).view(items.dtype)[:, 0]

    def _items(self, positions: Array, size: int) -> tuple[Array, Array]:
        """`data` as items of `size` bytes. They overlap if they must, which is slower to index."""
        tiled = not (size & (size - 1) or int(np.bitwise_or.reduce(positions)) & (size - 1))
        if (size, tiled) not in self._views:
            step = size if tiled else 1
            count = (len(self.data) - size) // step + 1
            self._views[size, tiled] = np.ndarray(count, f"V{size}", self.data, 0, (step,))
        return self._views[size, tiled], positions >> size.bit_length() - 1 if tiled else positions

    def release(self, event: Event) -> None:
        self.freed, self.data = event, np.empty(0, np.uint8)
        self._views.clear()


class Memory:
    def __init__(self) -> None:
        self.regions: dict[int, Region] = {}
        self._heap: dict[int, Region] = {}
        self._count = 0

    def add(self, region: Region) -> Region:
        """Move `region` to addresses of its own. Its `base` gives the low bits."""
        self._count += 1
        region.base += self._count << _REGION_BITS
        self.regions[self._count] = region
        return region

    def discard(self, region: Region) -> None:
        del self.regions[region_number(region.base)]

    def reserve(self, size: int, label: str, space: Space = "global", offset: int = 0) -> Region:
        """A region of zeros that `free` does not accept: a global or a stack variable."""
        try:
            data = np.zeros(size, np.uint8)
        except (MemoryError, ValueError, OverflowError):
            raise DeviceError(f"cannot allocate {size} bytes for {label}") from None
        return self.add(Region(label, space, offset, size, data))

    def allocate(self, size: int, label: str, misalignment: int = 0) -> int:
        region = self.reserve(size, label, offset=misalignment)
        self._heap[region.base] = region
        return region.base

    def free(self, address: int, location: SourceLocation | None = None) -> None:
        if address in self._heap:
            region = self._heap.pop(address)
            region.release(Event(f"{region.label} was freed here", location))
            return
        nearest = self.regions.get(region_number(address))
        if nearest and nearest.freed:
            event = Event(f"{nearest.label} is freed a second time", location)
            raise Fault(Finding("invalid-free", event, (nearest.freed,)))
        what = nearest.label if nearest else f"address {address:#x}"
        raise Fault(Finding("invalid-free", Event(f"{what} is not a heap allocation", location)))

    def view(self, address: int, size: int, location: SourceLocation | None = None) -> Array:
        """The bytes at `address`, not a copy."""
        if size == 0:
            return np.empty(0, np.uint8)
        region = self.regions.get(region_number(address))
        if region and not region.freed and 0 <= address - region.base <= region.size - size:
            return region.data[address - region.base :][:size]
        event = Event(f"a copy touches {describe_range(region, address, size)}", location)
        raise Fault(bad_access(region, event))


def describe_range(region: Region | None, address: int, size: int, op: Op | None = None) -> str:
    extent = "1 byte" if size == 1 else f"{size} bytes"
    if region is None or (region.space == "workgroup" and address == 0):
        return f"{extent} at the invalid address {address:#x}"
    whole = (op and region.part_at and region.part_at(op, address)) or region
    offset = (address - whole.base + 2**63) % 2**64 - 2**63
    return f"{extent} at offset {offset} of {whole.label} ({whole.size} bytes)"


def bad_access(region: Region | None, event: Event) -> Finding:
    if region and region.freed:
        return Finding("use-after-free", event, (region.freed,))
    return Finding("out-of-bounds", event)
