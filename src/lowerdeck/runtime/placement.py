"""Brings the caller's arguments to a device, and runs work there on the caller's stream."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from lowerdeck.errors import LaunchError, UsageError, unknown_name
from lowerdeck.runtime import dlpack
from lowerdeck.runtime.device import Device, Stream
from lowerdeck.runtime.device_array import DeviceArray
from lowerdeck.runtime.elements import BY_NUMPY_NAME
from lowerdeck.runtime.spec import Parameter
from lowerdeck.runtime.staging import Staging
from lowerdeck.runtime.view import View, new_view, view_of
from lowerdeck.targets import Target

T = TypeVar("T")

Work = Callable[[Device, list[Any], Stream], T]

Home = Callable[[Any], Stream]
"""Gives the stream on which an array's library now queues its work, for a GPU's ordinal."""

_Reader = Callable[["Placement", Any], object]


def default_device(target: Target) -> str:
    return "cuda" if target.dialect == "nvvm" else "sim"


class Devices:
    """A program's devices by name. Each program has a simulator of its own, with its globals."""

    def __init__(self, target: Target) -> None:
        self._default = default_device(target)
        self._open: dict[tuple[str | None, int | None], Device] = {}

    def get(self, device: str | Device | None, ordinal: int | None) -> Device:
        """The device that `device` names, for arrays that are on the GPU `ordinal`, if on any."""
        if device is None or isinstance(device, str):
            if known := self._open.get((device, ordinal)):
                return known
            created = self._create(device or self._default, ordinal)
            self._open[device, ordinal] = self.get(created, ordinal)
            return created
        if not isinstance(device, Device):
            raise UsageError(f'the device must be "cuda", "cuda:N" or "sim", not {device!r}')
        if ordinal is not None and ordinal != device.ordinal:
            where = "the simulator" if device.ordinal is None else f"GPU {device.ordinal}"
            raise LaunchError(f"the arrays are on GPU {ordinal}, but the device is {where}")
        return device

    def _create(self, name: str, ordinal: int | None) -> Device:
        kind, _, number = name.partition(":")
        if kind == "cuda" and (name == kind or number.isdecimal()):
            from lowerdeck.runtime.cuda import open_gpu

            return open_gpu(int(number or ordinal or 0))
        if name != "sim":
            raise UsageError(unknown_name("device", name, ["cuda", "sim"]))
        # By name, since the simulator needs MLIR and stands above this package.
        simulator = importlib.import_module("lowerdeck.simulator.device").Simulator
        return self._open.setdefault((name, None), simulator())


class Placement:
    """One call's arguments. In `values` each array is a `View`; the rest are as they were given."""

    def __init__(self, arguments: Sequence[object]) -> None:
        self.arguments = arguments
        self.ordinal: int | None = None
        self.on_host: dict[int, View] = {}
        self.stream_owners: dict[int, object] = {}
        self._homes: list[Home] = []
        self._must_wait = False
        self._borrowed: list[object] = []
        self.values: list[Any] = []
        for argument in arguments:
            self.values.append(_READERS[type(argument)](self, argument))

    def run(
        self,
        device: Device,
        work: Work[T],
        parameters: Sequence[Parameter],
        stream: object = None,
    ) -> T:
        """Calls `work` with the values on the device and the stream to queue on.

        That is `stream`, or else the one that the first GPU array's library has current. It waits
        for the streams of all the arrays and, unless the caller chose it, they wait for it in turn.
        """
        if stream is None and len(self._homes) == 1 and not (self.on_host or self._must_wait):
            return work(device, self.values, self._homes[0](self.ordinal))
        homes = [home(self.ordinal) for home in self._homes]
        handle = next(iter(homes), 0) if stream is None else stream_handle(stream)
        others = set(homes) - {handle}
        for other in others:
            device.order(other, handle)
        if self.on_host:
            result = self._run_staged(device, work, parameters, handle)
        else:
            result = work(device, self.values, handle)
        if stream is not None:
            for argument in self.arguments:
                if isinstance(argument, DeviceArray):
                    argument.storage.note_use(handle)
        elif self._must_wait:
            device.synchronize(handle)
        else:
            for other in others:
                device.order(handle, other)
        return result

    def _run_staged(
        self, device: Device, work: Work[T], parameters: Sequence[Parameter], stream: Stream
    ) -> T:
        staging = Staging(device, stream)
        try:
            values = self.values.copy()
            labels = [f"argument {parameter.name!r}" for parameter in parameters]
            for index, copy in staging.upload(self.on_host, labels):
                values[index] = copy
            result = work(device, values, stream)
            staging.download([index for index in self.on_host if parameters[index].written])
            return result
        finally:
            staging.release()

    def _on_gpu(self, ordinal: int, home: Home) -> None:
        if self.ordinal is None:
            self.ordinal = ordinal
        elif self.ordinal != ordinal:
            raise LaunchError(f"the arrays are on different GPUs: {self.ordinal} and {ordinal}")
        if home not in self._homes:
            self._homes.append(home)

    def _read_other(self, value: object) -> object:
        return value

    def _read_numpy(self, array: Any) -> View:
        self.on_host[len(self.values)] = view = view_of(array)
        return view

    def _read_result(self, array: DeviceArray) -> View:
        self._on_gpu(array.ordinal, array.storage.home)
        self.stream_owners |= array.storage.stream_owners
        return array.view

    def _read_cupy(self, array: Any) -> View:
        stream = sys.modules["cupy"].cuda.get_current_stream(array.device.id)
        self._on_gpu(array.device.id, _cupy_stream)
        self.stream_owners[id(stream)] = stream
        return self._borrow(array, stream.ptr)

    def _read_dlpack(self, array: Any) -> View:
        kind, ordinal = array.__dlpack_device__()
        if kind in (dlpack.CPU, dlpack.CUDA_HOST):
            self.on_host[len(self.values)] = view = self._borrow(array, None)
            return view
        if kind not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            raise LaunchError(f"arrays on DLPack device type {int(kind)} are not supported")
        # The protocol does not tell which stream will read the array next.
        self._must_wait = True
        self._on_gpu(ordinal, _default_stream)
        return self._borrow(array, 0)

    def _borrow(self, array: Any, stream: Stream | None) -> View:
        view, capsule = dlpack.borrow(array, stream)
        self._borrowed.append(capsule)
        return view


def stream_handle(stream: Any) -> Stream:
    """The driver's handle for a number, or for a stream of PyTorch, CuPy or cuda-python."""
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    try:
        return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    except (TypeError, ValueError):
        raise LaunchError(f"{stream!r} is not a CUDA stream") from None


def _default_stream(ordinal: int) -> Stream:
    return 0


def _cupy_stream(ordinal: int) -> Stream:
    return int(sys.modules["cupy"].cuda.get_current_stream(ordinal).ptr)


def _reader_for(kind: type) -> _Reader:
    ancestors = {f"{base.__module__.partition('.')[0]}.{base.__name__}" for base in kind.__mro__}
    if "torch.Tensor" in ancestors:
        return _torch_reader(sys.modules["torch"])
    for ancestor, reader in [
        ("numpy.ndarray", Placement._read_numpy),
        ("numpy.generic", Placement._read_other),  # A scalar, though it may have `__dlpack__`.
        ("cupy.ndarray", Placement._read_cupy),
        ("lowerdeck.DeviceArray", Placement._read_result),
    ]:
        if ancestor in ancestors:
            return reader
    return Placement._read_dlpack if hasattr(kind, "__dlpack__") else Placement._read_other


def _torch_reader(torch: Any) -> _Reader:
    """Reads tensors directly, since PyTorch's DLPack export takes longer than a whole launch."""
    current_stream = getattr(torch._C, "_cuda_getCurrentRawStream", _default_stream)
    elements = {
        getattr(torch, name): element.name
        for name, element in BY_NUMPY_NAME.items()
        # A complex tensor may stand for its conjugate, which DLPack refuses.
        if element.dlpack_code is not None and element.kind != "complex" and hasattr(torch, name)
    }

    def read(placement: Placement, tensor: Any) -> View:
        try:
            fields = (
                tensor.data_ptr(),
                elements[tensor.dtype],
                tensor.shape,
                tensor.stride(),
                True,
                0,
            )
        except (KeyError, RuntimeError):
            return placement._read_dlpack(tensor.detach())
        if not tensor.is_cuda:
            return placement._read_dlpack(tensor.detach())
        placement._on_gpu(tensor.get_device(), current_stream)
        return new_view(fields)

    return read


class _Readers(dict[type, _Reader]):
    def __missing__(self, kind: type) -> _Reader:
        return self.setdefault(kind, _reader_for(kind))


_READERS = _Readers()
