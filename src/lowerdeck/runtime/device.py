"""The interface that CUDA and the simulator implement.

A device sees addresses and bytes only. Arrays, argument checks and the choice of entry are dealt
with above it, once for all devices.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from lowerdeck.errors import DeviceError, Diagnostic
from lowerdeck.runtime.spec import Dim3 as Dim3

if TYPE_CHECKING:
    from lowerdeck.runtime.code import Code
    from lowerdeck.runtime.tensor_map import TensorMap
    from lowerdeck.targets import Target

ALLOCATION_ALIGNMENT = 256

Stream = int
"""A driver's stream handle; 0 is the default stream. A synchronous device ignores it."""


class LocatedError(DeviceError):
    """A failure at run time that has a place in the source."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic
        super().__init__(diagnostic)


class LaunchShape(NamedTuple):
    """The threads of one launch, and the dynamic workgroup memory that each block gets."""

    grid: Dim3
    block: Dim3
    shared_bytes: int = 0
    cluster: Dim3 | None = None

    def on_at_most(self, units: int) -> LaunchShape:
        """With no more blocks along x than `units`, in whole clusters."""
        together = self.cluster[0] if self.cluster else 1
        x, y, z = self.grid
        return self._replace(grid=(min(x, max(units // together, 1) * together), y, z))


class Launch(NamedTuple):
    """One entry and its threads, checked and ready for a device. Its grid is not empty."""

    target: Target
    code: Code
    symbol: str
    shape: LaunchShape
    argument_sizes: Sequence[int]
    persistent: bool = False
    """Whether the device may cut the grid's x size down to one block for each of its units."""


Start = Callable[[Sequence[bytes], Stream], None]
"""Queues a launch, given the little-endian value of each parameter of the `llvm.func`."""


class Device(ABC):
    """Memory and kernel launches. Failures raise `DeviceError`."""

    ordinal: int | None = None
    """Which CUDA GPU this is, if it is one."""

    @abstractmethod
    def prepare(self, launch: Launch) -> Start:
        """Return a function that starts `launch` each time it is called."""

    @abstractmethod
    def allocate(self, size: int, label: str, stream: Stream = 0, misalignment: int = 0) -> int:
        """Return the address of `size` new bytes, which messages call `label`.

        The address lies `misalignment` bytes past a multiple of `ALLOCATION_ALIGNMENT`.
        """

    @abstractmethod
    def free(self, address: int, stream: Stream = 0) -> None:
        """Release an allocation once the work queued on `stream` is done."""

    @abstractmethod
    def write(self, address: int, data: memoryview, stream: Stream = 0) -> None:
        """Copy host bytes to the device. `data` may be reused as soon as this returns."""

    @abstractmethod
    def read(self, address: int, into: memoryview, stream: Stream = 0) -> None:
        """Wait for `stream`, then copy device bytes to the host."""

    def copy(self, destination: int, source: int, size: int, stream: Stream = 0) -> None:
        """Copy bytes within the device."""
        data = memoryview(bytearray(size))
        self.read(source, data, stream)
        self.write(destination, data, stream)

    def fill(self, address: int, pattern: bytes, count: int, stream: Stream = 0) -> None:
        """Write `pattern` `count` times in a row."""
        self.write(address, memoryview(pattern * count), stream)

    @abstractmethod
    def synchronize(self, stream: Stream = 0) -> None:
        """Wait for the work queued on `stream`."""

    def encode_tensor_map(self, tensor_map: TensorMap) -> bytes:
        """The value of a tensor map parameter."""
        return tensor_map.pack()

    def order(self, earlier: Stream, later: Stream) -> None:
        """Make what is queued on `later` from now on wait for what is on `earlier`."""
        self.synchronize(earlier)

    def report_leak(self, leak: Diagnostic) -> None:  # noqa: B027
        """Hear of memory that a host function neither freed nor returned. It is freed anyway."""
