"""Runs host plans. Every buffer lives on the device, whichever op allocated it."""

from __future__ import annotations

import math
import operator
import weakref
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from lowerdeck.runtime.device import ALLOCATION_ALIGNMENT, Device, Stream
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.host import arithmetic, views
from lowerdeck.runtime.host.call import Launcher, bind
from lowerdeck.runtime.host.heap import Buffer, Heap
from lowerdeck.runtime.host.plan import SHAPE_OPERANDS, Block, Global, HostFunction, Step
from lowerdeck.runtime.host.replay import Recording, call_key, can_be_replayed
from lowerdeck.runtime.kernel import Kernel
from lowerdeck.runtime.memo import remember
from lowerdeck.runtime.placement import Work
from lowerdeck.runtime.staging import copy_elements, download, fill_elements
from lowerdeck.runtime.view import View, row_major_strides

_PURE = arithmetic.RULES | views.RULES


@dataclass
class _DeviceState:
    globals: dict[str, View] = field(default_factory=dict)
    recordings: dict[Hashable, Recording] = field(default_factory=dict)


class Interpreter:
    """A program's host functions, and what they keep on each device where they have run."""

    def __init__(self, functions: Mapping[str, HostFunction], kernels: Iterable[Kernel]) -> None:
        self.functions = functions
        self.launcher = Launcher(kernels)
        self._states = weakref.WeakKeyDictionary[Device, _DeviceState]()
        self._replayable: dict[str, bool] = {}

    def execute(self, function: HostFunction, values: Sequence[Any], heap: Heap) -> list[Any]:
        state = self._states.get(heap.device) or self._states.setdefault(
            heap.device, _DeviceState()
        )
        key = function.name, call_key(values)
        if (recording := state.recordings.get(key)) is not None:
            return recording.replay(values, heap)
        if function.name not in self._replayable:
            self._replayable[function.name] = can_be_replayed(function, self.functions)
        recording = Recording(values) if self._replayable[function.name] else None
        results = _Frame(self, function, heap, recording).call(bind(function, values))
        if recording:
            recording.returned(results)
            remember(state.recordings, key, recording)
        return results

    def global_view(self, variable: Global, device: Device) -> View:
        known = self._states[device].globals
        if variable.name not in known:
            shape, size = variable.shape, get_element(variable.element).size
            address = device.allocate(math.prod(shape) * size, f"global {variable.name!r}")
            if device.ordinal is not None:  # A simulator's memory goes with the simulator.
                weakref.finalize(self, _free_when_idle, device, address).atexit = False
            if len(variable.content) == size:
                device.fill(address, variable.content, math.prod(shape))
            else:
                device.write(address, memoryview(variable.content))
            device.synchronize()
            strides = row_major_strides(shape)
            view = View(address, variable.element, shape, strides, not variable.constant)
            known[variable.name] = view
        return known[variable.name]


def _free_when_idle(device: Any, address: int) -> None:
    device.synchronize_all()
    device.free(address)


class _Frame:
    """One call of one function."""

    def __init__(
        self,
        interpreter: Interpreter,
        function: HostFunction,
        heap: Heap,
        recording: Recording | None,
    ) -> None:
        self._recording = recording
        self._interpreter = interpreter
        self._function = function
        self._heap = heap
        self._device, self._stream = heap.device, heap.stream
        self._registers: list[Any] = list(function.registers)

    def call(self, arguments: Sequence[Any]) -> list[Any]:
        assert self._function.body
        return self.run(self._function.body, arguments)

    def run(self, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
        registers = self._registers
        self._set(block.arguments, arguments)
        for step in block.steps:
            operands = [registers[index] for index in step.operands]
            try:
                rule = _PURE.get(step.op)
                value = rule(step, *operands) if rule else _ACTIONS[step.op](self, step, *operands)
            except ZeroDivisionError:
                raise step.failure("division by zero") from None
            if len(step.results) == 1 and type(value) is not list:
                registers[step.results[0]] = value
            elif step.results:
                self._set(step.results, value)
        return [registers[index] for index in block.results]

    def _set(self, indices: Sequence[int], values: Sequence[Any]) -> None:
        for index, value in zip(indices, values, strict=True):
            self._registers[index] = value

    def _if(self, step: Step, condition: bool) -> list[Any]:
        return self.run(step.blocks[0 if condition else 1])

    def _for(self, step: Step, start: int, stop: int, stride: int, *initial: Any) -> list[Any]:
        if stride <= 0:
            raise step.failure(f"a loop's step must be positive, not {stride}")
        carried = list(initial)
        for counter in range(start, stop, stride):
            carried = self.run(step.blocks[0], [counter, *carried])
        return carried

    def _while(self, step: Step, *initial: Any) -> list[Any]:
        before, after = step.blocks
        goes_on, *carried = self.run(before, initial)
        while goes_on:
            goes_on, *carried = self.run(before, self.run(after, carried))
        return carried

    def _call(self, step: Step, *arguments: Any) -> list[Any]:
        callee = self._interpreter.functions[step.text]
        return _Frame(self._interpreter, callee, self._heap, self._recording).call(arguments)

    def _assert(self, step: Step, condition: bool) -> None:
        if not condition:
            raise step.failure(f"assertion: {step.text}")

    def _allocate(self, step: Step, *shape: int) -> Buffer:
        if min(shape, default=0) < 0:
            raise step.failure(f"cannot allocate a memref of shape {shape}")
        (alignment,) = step.numbers
        size = math.prod(shape) * get_element(step.element).size
        size += alignment if size and alignment > ALLOCATION_ALIGNMENT else 0
        allocation = self._heap.allocate(size, step.location, step.op == "memref.alloca")
        if self._recording:
            self._recording.allocated(allocation)
        address = allocation.address + -allocation.address % alignment
        return Buffer(View(address, step.element, shape, row_major_strides(shape)), allocation)

    def _free(self, step: Step, buffer: Buffer) -> None:
        if buffer.allocation:  # An argument stays its caller's.
            self._heap.free(buffer.allocation, step.location)
            if self._recording:
                self._recording.freed(buffer.allocation, step.location)

    def _get_global(self, step: Step) -> Buffer:
        variable = next(item for item in self._function.globals if item.name == step.text)
        return Buffer(self._interpreter.global_view(variable, self._device))

    def _reshape(self, step: Step, source: Buffer, shape: Buffer) -> Buffer:
        sizes = download(self._device, self._heap.use(shape, step.location), self._stream)
        return views.reshape(source, sizes.tolist())

    def _load(self, step: Step, source: Buffer, *indices: int) -> Any:
        view = self._heap.use(source, step.location)
        data = bytearray(view.element_size)
        self._device.read(_address(step, view, indices), memoryview(data), self._stream)
        return get_element(view.element).decode(bytes(data))

    def _store(self, step: Step, value: Any, destination: Buffer, *indices: int) -> None:
        address = _address(step, destination.view, indices)
        element = destination.view._replace(address=address, shape=(), strides=())
        self._fill(step, destination._replace(view=element), value)

    def _copy(self, step: Step, source: Buffer, destination: Buffer) -> None:
        _check_writable(step, destination)
        self._perform(step, partial(_copy, step), (source, destination))

    def _fill(self, step: Step, destination: Buffer, value: Any) -> None:
        _check_writable(step, destination)
        self._perform(step, _fill, (destination, value))

    def _launch(self, step: Step, *operands: Any) -> None:
        shape, arguments = operands[:SHAPE_OPERANDS], operands[SHAPE_OPERANDS:]
        work = self._interpreter.launcher.work(step.text, shape, step.numbers[0], step.location)
        self._perform(step, work, arguments)

    def _perform(self, step: Step, work: Work[None], operands: Sequence[Any]) -> None:
        use, location = self._heap.use, step.location
        values = [use(item, location) if type(item) is Buffer else item for item in operands]
        work(self._device, values, self._stream)
        if self._recording:
            self._recording.performed(work, operands, values)


_ACTIONS: dict[str, Callable[..., Any]] = {
    "scf.if": _Frame._if,
    "scf.for": _Frame._for,
    "scf.while": _Frame._while,
    "func.call": _Frame._call,
    "cf.assert": _Frame._assert,
    "memref.alloc": _Frame._allocate,
    "memref.alloca": _Frame._allocate,
    "memref.dealloc": _Frame._free,
    "memref.get_global": _Frame._get_global,
    "memref.reshape": _Frame._reshape,
    "memref.load": _Frame._load,
    "memref.store": _Frame._store,
    "memref.copy": _Frame._copy,
    "gpu.memset": _Frame._fill,
    "gpu.launch_func": _Frame._launch,
}


def _address(step: Step, view: View, indices: Sequence[int]) -> int:
    if not all(0 <= index < size for index, size in zip(indices, view.shape, strict=True)):
        raise step.failure(f"out-of-bounds: index {list(indices)} is outside shape {view.shape}")
    return int(view.address + sum(map(operator.mul, indices, view.strides)) * view.element_size)


def _check_writable(step: Step, buffer: Buffer) -> None:
    if not buffer.view.writable:
        raise step.failure("this writes a read-only array")


def _copy(step: Step, device: Device, values: list[Any], stream: Stream) -> None:
    copy_elements(device, values[0], values[1], stream, step.location)


def _fill(device: Device, values: list[Any], stream: Stream) -> None:
    fill_elements(device, values[0], values[1], stream)
