"""The memory that one call of a host function allocates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lowerdeck.errors import Diagnostic, SourceLocation
from lowerdeck.runtime.device import Device, LocatedError, Stream
from lowerdeck.runtime.view import View


@dataclass(eq=False)
class Allocation:
    address: int
    size: int
    origin: SourceLocation | None
    automatic: bool = False
    """Whether it goes by itself when the call ends, as an `alloca` does."""
    freed: Diagnostic | None = None


class Buffer(NamedTuple):
    """A memref's value."""

    view: View
    allocation: Allocation | None = None
    argument: int | None = None
    """Which of the call's arguments it is a view of. A global has neither."""


class Heap:
    """Allocations are ordered on the call's stream, so freeing one never waits for the device."""

    def __init__(self, device: Device, stream: Stream) -> None:
        self.device = device
        self.stream = stream
        self._live: dict[Allocation, None] = {}

    def allocate(self, size: int, origin: SourceLocation | None, automatic: bool) -> Allocation:
        label = f"the buffer allocated at line {origin.line}" if origin else "a buffer"
        address = self.device.allocate(size, label, self.stream) if size else 0
        allocation = Allocation(address, size, origin, automatic)
        self._live[allocation] = None
        return allocation

    def free(self, allocation: Allocation, location: SourceLocation | None) -> None:
        if allocation.freed:
            message = "invalid-free: this buffer is freed a second time"
            raise LocatedError(Diagnostic("error", location, message, (allocation.freed,)))
        allocation.freed = Diagnostic("note", location, "it was freed here")
        self._release(allocation)

    def use(self, buffer: Buffer, location: SourceLocation | None) -> View:
        if buffer.allocation and buffer.allocation.freed:
            message = "use-after-free: this uses a buffer that has been freed"
            raise LocatedError(Diagnostic("error", location, message, (buffer.allocation.freed,)))
        return buffer.view

    def hand_over(self, allocation: Allocation) -> int | None:
        """Returns the address, if there is one, that the caller must now free."""
        del self._live[allocation]
        return allocation.address if allocation.size else None

    def report_leaks(self, results: Sequence[object]) -> None:
        for allocation in self._live:
            if not allocation.automatic and not any(
                isinstance(result, Buffer) and result.allocation is allocation for result in results
            ):
                message = f"leak: {allocation.size} bytes allocated here are never freed"
                self.device.report_leak(Diagnostic("error", allocation.origin, message))

    def close(self) -> None:
        while self._live:
            self._release(next(reversed(self._live)))

    def _release(self, allocation: Allocation) -> None:
        del self._live[allocation]
        if allocation.size:
            self.device.free(allocation.address, self.stream)
