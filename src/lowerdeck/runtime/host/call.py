"""What every way of running a host function shares: its arguments, results and launches."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, cast

from lowerdeck.errors import DeviceError, LaunchError, SourceLocation
from lowerdeck.runtime import arguments as checks
from lowerdeck.runtime.device import Device, Stream
from lowerdeck.runtime.device_array import DeviceArray, Storage
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.host.heap import Allocation, Buffer, Heap
from lowerdeck.runtime.host.plan import HostFunction
from lowerdeck.runtime.kernel import Kernel
from lowerdeck.runtime.placement import Devices, Placement, Work
from lowerdeck.runtime.staging import download
from lowerdeck.runtime.view import View

if TYPE_CHECKING:
    from lowerdeck.runtime.cuda import CudaDevice


class Executor(Protocol):
    def execute(self, function: HostFunction, values: Sequence[Any], heap: Heap) -> list[Any]:
        """`values` are as `bind` takes them. The results are numbers and `Buffer`s."""


class Launcher:
    """Launches kernels by the symbol that host code knows them by."""

    def __init__(self, kernels: Iterable[Kernel]) -> None:
        self._kernels = {kernel.spec.symbol: kernel for kernel in kernels}

    def work(
        self, symbol: str, shape: Sequence[int], planned_bytes: int, location: SourceLocation | None
    ) -> Work[None]:
        """`shape` counts `planned_bytes` in, but each entry brings a plan of its own."""
        grid, block, cluster = tuple(shape[:3]), tuple(shape[3:6]), tuple(shape[6:9])
        request = grid, block, cluster if any(cluster) else None, shape[9] - planned_bytes
        start = self._kernels[symbol].starter(request) if symbol in self._kernels else None

        def launch(device: Device, values: list[Any], stream: Stream) -> None:
            try:
                if start is None:
                    raise LaunchError(f"the program has no code for the kernel {symbol!r}")
                if 0 not in grid:
                    start(device, values, stream)
            except LaunchError as error:
                raise LaunchError(f"{location}: {error}" if location else error) from None

        return launch


def bind(function: HostFunction, values: Sequence[Any]) -> list[Any]:
    """Checks the caller's numbers and views, and gives them the parameters' types."""
    bound: list[Any] = []
    for index, (parameter, value) in enumerate(zip(function.parameters, values, strict=True)):
        try:
            if parameter.kind == "memref":
                view = checks.fit_view(parameter, checks.require_view(value))
                bound.append(Buffer(view, argument=index))
            elif parameter.type.startswith("memref<*x"):
                view = checks.fit_elements(
                    get_element(parameter.element), checks.require_view(value)
                )
                bound.append(Buffer(view, argument=index))
            else:
                element = get_element(parameter.type)
                bound.append(element.decode(checks.encode_scalar(element, value)))
        except LaunchError as error:
            raise checks.refusal(function.name, parameter, error) from None
    return bound


def call(
    executor: Executor,
    function: HostFunction,
    devices: Devices,
    arguments: Sequence[object],
    device: str | Device | None,
    stream: object,
) -> tuple[Any, ...]:
    checks.check_count(function.name, function.parameters, len(arguments))
    placement = Placement(arguments)
    if stream is not None:
        placement.stream_owners[id(stream)] = stream
    work = partial(_run, executor, function, placement)
    return placement.run(devices.get(device, placement.ordinal), work, function.parameters, stream)


def _run(
    executor: Executor,
    function: HostFunction,
    placement: Placement,
    device: Device,
    values: list[Any],
    stream: Stream,
) -> tuple[Any, ...]:
    heap = Heap(device, stream)
    try:
        results = executor.execute(function, values, heap)
        exported = _export(results, values, placement, heap, executor) if results else ()
        heap.report_leaks(results)
        return exported
    except RecursionError:
        raise DeviceError(f"calls from {function.name!r} nest too deeply") from None
    finally:
        heap.close()


def _export(
    results: list[Any], values: list[Any], placement: Placement, heap: Heap, lender: object
) -> tuple[Any, ...]:
    storages: dict[Allocation | None, Storage] = {}
    exported = results.copy()
    for index, result in enumerate(results):
        if type(result) is not Buffer:
            continue
        allocation = result.allocation
        view = heap.use(result, allocation.origin if allocation else None)
        if not allocation and (argument := _find_argument(view, values)) is not None:
            exported[index] = placement.arguments[argument]
        elif placement.ordinal is None or (placement.on_host and not allocation):
            # A view of a host array's copy would not outlive the call.
            exported[index] = download(heap.device, view, heap.stream)
        else:
            if allocation not in storages:
                storages[allocation] = Storage(
                    cast("CudaDevice", heap.device),
                    heap.stream,
                    placement.stream_owners,
                    address=heap.hand_over(allocation) if allocation else None,
                    lender=None if allocation else (placement, lender),
                )
            exported[index] = DeviceArray(view, storages[allocation])
    return tuple(exported)


def _find_argument(view: View, values: Sequence[Any]) -> int | None:
    for index, value in enumerate(values):
        if (
            type(value) is View
            and (value.address, value.shape, value.strides)
            == (view.address, view.shape, view.strides)
            and get_element(view.element).accepts(get_element(value.element))
        ):
            return index
    return None
