"""What every way of running a host function shares: its arguments, results and launches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, cast

from lowerdeck.errors import DeviceError, LaunchError, SourceLocation
from lowerdeck.runtime import arguments as checks
from lowerdeck.runtime.device import Device, Stream
from lowerdeck.runtime.device_array import DeviceArray, Storage
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.host.heap import Allocation, Buffer, Heap
from lowerdeck.runtime.host.plan import SHAPE_OPERANDS, HostFunction
from lowerdeck.runtime.kernel import Kernel
from lowerdeck.runtime.placement import Devices, Placement
from lowerdeck.runtime.spec import Parameter
from lowerdeck.runtime.staging import download
from lowerdeck.runtime.view import View

if TYPE_CHECKING:
    from lowerdeck.runtime.cuda import CudaDevice


class Executor(Protocol):
    def execute(self, function: HostFunction, arguments: Sequence[Any], heap: Heap) -> list[Any]:
        """Arguments and results are numbers, and `Buffer`s on the heap's device."""


class Launcher:
    """Launches kernels by the symbol that host code knows them by."""

    def __init__(self, kernels: Iterable[Kernel]) -> None:
        self.kernels = {kernel.spec.symbol: kernel for kernel in kernels}

    def launch(
        self,
        symbol: str,
        operands: Sequence[Any],
        planned_bytes: int,
        device: Device,
        stream: Stream,
        location: SourceLocation | None,
    ) -> None:
        """The operands count `planned_bytes` in, but each entry brings a plan of its own."""
        x, y, z, *rest = operands[:SHAPE_OPERANDS]
        if not (x and y and z):
            return
        cluster = (*rest[3:6],) if rest[3] else None
        request = (x, y, z), (*rest[:3],), cluster, rest[6] - planned_bytes
        try:
            if symbol not in self.kernels:
                raise LaunchError(f"the program has no code for the kernel {symbol!r}")
            self.kernels[symbol].start(request, device, operands[SHAPE_OPERANDS:], stream)
        except LaunchError as error:
            raise LaunchError(f"{location}: {error}" if location else error) from None


def call(
    executor: Executor,
    function: HostFunction,
    arguments: Sequence[object],
    devices: Devices,
    device: str | Device | None,
    stream: object,
) -> tuple[Any, ...]:
    checks.check_count(function.name, function.parameters, len(arguments))
    placement = Placement(arguments)
    placement.stream_owners[id(stream)] = stream

    def work(device: Device, values: list[Any], handle: Stream) -> tuple[Any, ...]:
        bound = [
            _bind(function, parameter, value)
            for parameter, value in zip(function.parameters, values, strict=True)
        ]
        heap = Heap(device, handle)
        try:
            results = executor.execute(function, bound, heap)
            heap.report_leaks([item.allocation for item in results if type(item) is Buffer])
            return _export(results, bound, placement, heap, executor) if results else ()
        except RecursionError:
            raise DeviceError(f"calls from {function.name!r} nest too deeply") from None
        finally:
            heap.close()

    return placement.run(devices.get(device, placement.ordinal), work, function.parameters, stream)


def _bind(function: HostFunction, parameter: Parameter, value: object) -> Any:
    try:
        if parameter.kind == "memref":
            return Buffer(checks.fit_view(parameter, checks.require_view(value)))
        if parameter.type.startswith("memref<*x"):
            element = get_element(parameter.element)
            return Buffer(checks.fit_elements(element, checks.require_view(value)))
        element = get_element(parameter.type)
        return element.decode(checks.encode_scalar(element, value))
    except LaunchError as error:
        raise checks.refusal(function.name, parameter, error) from None


def _export(
    results: list[Any], bound: list[Any], placement: Placement, heap: Heap, lender: object
) -> tuple[Any, ...]:
    storages: dict[Allocation | None, Storage] = {}

    def on_gpu(view: View, allocation: Allocation | None) -> DeviceArray:
        if allocation not in storages:
            storages[allocation] = Storage(
                cast("CudaDevice", heap.device),
                heap.stream,
                placement.stream_owners,
                address=allocation.address if allocation and allocation.size else None,
                lender=None if allocation else (placement, lender),
            )
            if allocation:
                heap.hand_over(allocation)
        return DeviceArray(view, storages[allocation])

    def export(result: Any) -> Any:
        if type(result) is not Buffer:
            return result
        if result in bound:
            return placement.arguments[bound.index(result)]
        view = heap.use(result, result.allocation.origin if result.allocation else None)
        # A view of a host array's copy would not outlive the call.
        if placement.ordinal is None or (placement.on_host and not result.allocation):
            return download(heap.device, view, heap.stream)
        return on_gpu(view, result.allocation)

    return tuple(map(export, results))
