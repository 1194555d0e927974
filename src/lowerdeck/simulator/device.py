"""The simulator as a `Device`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import read_entry
from lowerdeck.errors import DeviceError, Diagnostic
from lowerdeck.runtime.device import Device, Launch, Start, Stream
from lowerdeck.simulator.decode import Function, Module
from lowerdeck.simulator.findings import Event, Fault, Finding
from lowerdeck.simulator.machine import Machine
from lowerdeck.simulator.memory import Region
from lowerdeck.simulator.values import Value, from_bytes, from_python
from lowerdeck.targets import Dialect

_MERGED = Event(
    "this entry merges threads, and numbers its own; `lowerdeck check` gives those of the launch",
    None,
)


class Simulator(Machine, Device):
    """A synchronous device. A fault in a kernel raises `Fault`, which holds the finding."""

    def prepare(self, launch: Launch) -> Start:
        modules = _load(launch.code.mlir, launch.target.dialect)
        module = next((module for module in modules if module.defines(launch.symbol)), None)
        if module is None:
            raise DeviceError(f"the lowered code does not define {launch.symbol!r}")
        kernel = module.function(launch.symbol)
        return lambda encoded, _: self._start(kernel, launch, encoded)

    def _start(self, kernel: Function, launch: Launch, encoded: Sequence[bytes]) -> None:
        arguments: list[Value] = []
        copies: list[Region] = []
        for data, type_ in zip(encoded, kernel.parameter_types, strict=True):
            image = np.frombuffer(data, np.uint8)
            if len(arguments) in kernel.byval_parameters:
                copies.append(self.memory.reserve(len(image), "a kernel argument", "constant"))
                copies[-1].data[:] = image
                arguments.append(from_python(copies[-1].base, type_))
            else:
                arguments.append(from_bytes(image[None, : type_.size], type_))
        try:
            self.launch(kernel, launch.target, launch.shape, arguments)
        except Fault as fault:
            entry = read_entry(kernel.op.operation)
            if {entry.grid_divisor, entry.block_divisor, entry.packing} == {(1, 1, 1)}:
                raise
            raise Fault(replace(fault.finding, related=(*fault.finding.related, _MERGED))) from None
        finally:
            for region in copies:
                self.memory.discard(region)

    def allocate(self, size: int, label: str, stream: Stream = 0, misalignment: int = 0) -> int:
        return self.memory.allocate(size, label, misalignment)

    def free(self, address: int, stream: Stream = 0) -> None:
        self.memory.free(address, self.call_location)

    def write(self, address: int, data: memoryview, stream: Stream = 0) -> None:
        self.memory.view(address, data.nbytes, self.call_location)[:] = np.frombuffer(
            data, np.uint8
        )

    def read(self, address: int, into: memoryview, stream: Stream = 0) -> None:
        np.frombuffer(into, np.uint8)[:] = self.memory.view(
            address, into.nbytes, self.call_location
        )

    def synchronize(self, stream: Stream = 0) -> None:
        """Every launch has finished by the time it returns."""

    def report_leak(self, leak: Diagnostic) -> None:
        self.report(Finding.from_diagnostic(leak, "leak"))


@lru_cache(maxsize=16)
def _load(text: str, dialect: Dialect) -> list[Module]:
    root = ir.parse(text)
    return [Module(operation, dialect) for operation in [root, *ir.gpu_modules(root)]]
