"""Runs the host functions that are beyond a plan.

Host memory is the simulator's. Where the kernels run on the simulator too, they share it; for a
GPU, each launch copies its arrays there and back.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import Any

from lowerdeck.runtime.arguments import refusal
from lowerdeck.runtime.code import Code
from lowerdeck.runtime.device import Device
from lowerdeck.runtime.host.call import Launcher, bind
from lowerdeck.runtime.host.heap import Allocation, Buffer, Heap
from lowerdeck.runtime.host.plan import SHAPE_OPERANDS, HostFunction
from lowerdeck.runtime.kernel import Kernel
from lowerdeck.runtime.staging import copy_elements, fill_elements
from lowerdeck.runtime.view import View
from lowerdeck.simulator.device import Simulator
from lowerdeck.simulator.host import calling
from lowerdeck.simulator.host.calling import Memref, ValueType
from lowerdeck.simulator.host.lowering import Declaration, lower_host_code
from lowerdeck.simulator.host.mirror import mirrored, transfer
from lowerdeck.simulator.host.runner_utils import Function, find_function
from lowerdeck.simulator.memory import region_number


class SimulatedHost:
    def __init__(self, code: Code, kernels: Iterable[Kernel]) -> None:
        self.code = lower_host_code(code.mlir)
        self.launcher = Launcher(kernels)

    @cached_property
    def _beside_a_gpu(self) -> Simulator:
        return Simulator()

    def execute(self, function: HostFunction, values: Sequence[Any], heap: Heap) -> list[Any]:
        arguments = bind(function, values)
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            if parameter.written and not argument.view.writable:
                raise refusal(
                    function.name, parameter, "the array is read-only, and may be written"
                )
        if isinstance(heap.device, Simulator):
            return _Call(self, heap.device, heap, heap).run(function.name, arguments)
        simulator = self._beside_a_gpu
        host_heap = Heap(simulator, heap.stream)
        values = [item.view if isinstance(item, Buffer) else item for item in arguments]
        try:
            with mirrored(values, heap.device, simulator, heap.stream) as moved:
                lent = [Buffer(item) if isinstance(item, View) else item for item in moved]
                results = _Call(self, simulator, host_heap, heap).run(function.name, lent)
                for index, result in enumerate(results):
                    if isinstance(result, Buffer) and result in lent:
                        results[index] = arguments[lent.index(result)]
                    elif isinstance(result, Buffer):
                        results[index] = _moved_to(heap, host_heap.use(result, None), simulator)
                return results
        finally:
            host_heap.close()


def _moved_to(heap: Heap, view: View, source: Device) -> Buffer:
    start, stop = view.span()
    allocation = heap.allocate(stop - start, None, automatic=False)
    transfer(source, start, heap.device, allocation.address, stop - start, heap.stream)
    return Buffer(view._replace(address=allocation.address + view.address - start), allocation)


class _Call:
    """One call from Python, and the answers to the calls that it makes."""

    def __init__(
        self, host: SimulatedHost, simulator: Simulator, heap: Heap, device_heap: Heap
    ) -> None:
        self._code = host.code
        self._launcher = host.launcher
        self._simulator = simulator
        self._heap = heap
        self._device, self._stream = device_heap.device, device_heap.stream
        self._allocations: dict[int, Allocation] = {}
        self._lent: set[int] = {0}

    def run(self, name: str, arguments: Sequence[Any]) -> list[Any]:
        parameters, results = self._code.signatures[name]
        words = [w for pair in zip(parameters, arguments, strict=True) for w in self._pack(*pair)]
        externals: dict[str, Function] = {"malloc": self._allocate, "free": self._free}
        for symbol, declaration in self._code.declarations.items():
            if answer := self._answer_to(declaration):
                externals[symbol] = partial(self._answer, answer, declaration.parameters)
        returned = self._simulator.call(self._code.module, name, words, externals)
        values = calling.unpack(results, calling.flatten(returned), self._simulator.memory)
        return [self._buffer(item) if isinstance(item, Memref) else item for item in values]

    def _buffer(self, memref: Memref) -> Buffer:
        return Buffer(memref.view, self._allocations.get(memref.allocated))

    def _pack(self, type_: ValueType, value: Any) -> list[Any]:
        if type_.kind == "scalar":
            return [calling.scalar_word(type_, value)]
        words = calling.descriptor(value.view)
        self._lent.add(words[0])
        if type_.kind == "ranked":
            return words
        data = struct.pack(f"<{len(words)}q", *words)
        address = self._heap.allocate(len(data), None, automatic=True).address
        self._simulator.write(address, memoryview(data))
        return [len(value.view.shape), address]

    def _answer_to(self, declaration: Declaration) -> Function | None:
        match declaration.action:
            case "gpu.launch_func":
                return partial(self._launch, declaration)
            case "memref.copy":
                return self._copy
            case "gpu.memset":
                return lambda _, memref, value: fill_elements(
                    self._simulator, memref.view, value, 0
                )
        return find_function(declaration.action)

    def _answer(self, function: Function, types: Sequence[ValueType], *words: Any) -> Any:
        return function(self._simulator, *calling.unpack(types, words, self._simulator.memory))

    def _allocate(self, size: int) -> int:
        allocation = self._heap.allocate(size or 1, self._simulator.call_location, automatic=False)
        self._allocations[allocation.address] = allocation
        return allocation.address

    def _free(self, address: int) -> None:
        if address in self._allocations:
            self._heap.free(self._allocations[address], self._simulator.call_location)
        elif address not in self._lent:  # An argument stays its caller's.
            self._simulator.free(address)

    def _copy(self, simulator: Simulator, source: Memref, destination: Memref) -> None:
        copy_elements(simulator, source.view, destination.view, 0, simulator.call_location)

    def _kernel_argument(self, type_: ValueType, value: Any) -> Any:
        if isinstance(value, Memref):
            return self._heap.use(self._buffer(value), self._simulator.call_location)
        if not type_.element.startswith("!llvm.ptr"):
            return value
        # A pointer stands for the rest of its allocation.
        region = self._simulator.memory.regions.get(region_number(value))
        size = max(region.base + region.size - value, 0) if region else 0
        return View(value, "i8", (size,), (1,), True, 0)

    def _launch(self, declaration: Declaration, simulator: Simulator, *operands: Any) -> None:
        location = simulator.call_location
        typed = list(zip(declaration.parameters, operands, strict=True))[SHAPE_OPERANDS:]
        values = [self._kernel_argument(type_, item) for type_, item in typed]
        shape = operands[:SHAPE_OPERANDS]
        work = self._launcher.work(declaration.kernel, shape, declaration.planned_bytes, location)
        # A GPU prints through C's buffer, which must keep its turn with Python's.
        sys.stdout.flush()
        with mirrored(values, simulator, self._device, self._stream) as moved:
            work(self._device, moved, self._stream)
        ctypes.CDLL(None).fflush(None)
