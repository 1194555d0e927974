"""A compiled program. Importing this is cheap: what a launch needs is imported by the first."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from lowerdeck.errors import UsageError, unknown_name

if TYPE_CHECKING:
    from lowerdeck.files import StrPath
    from lowerdeck.runtime.code import Code
    from lowerdeck.runtime.device import Device
    from lowerdeck.runtime.host.interpreter import Interpreter
    from lowerdeck.runtime.host.plan import HostFunction
    from lowerdeck.runtime.kernel import Kernel
    from lowerdeck.runtime.placement import Devices
    from lowerdeck.runtime.spec import Entry, KernelSpec
    from lowerdeck.targets import Target

T = TypeVar("T")


class UnknownNameError(UsageError, KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would put it in quotes.


class _ByName(dict[str, T]):
    def __init__(self, kind: str, items: Iterable[tuple[str, T]]) -> None:
        super().__init__(items)
        self._kind = kind

    def __missing__(self, name: str) -> T:
        raise UnknownNameError(unknown_name(self._kind, str(name), self))


class Program:
    """Device code for one target, with the kernels and host functions that it was made from."""

    def __init__(
        self,
        target: Target,
        code: Code,
        specs: Iterable[KernelSpec],
        functions: Iterable[HostFunction] = (),
    ) -> None:
        """`specs` and `functions` are read when they are first needed."""
        self.target = target
        self.code = code
        self._specs = specs
        self._functions = functions
        self._callers: dict[str, Callable[..., tuple[Any, ...]]] = {}

    @property
    def assembly(self) -> str:
        """PTX or AMD assembly."""
        return self.code.assembly

    @property
    def binary(self) -> bytes:
        """A cubin or an HSACO."""
        return self.code.binary

    @cached_property
    def specs(self) -> tuple[KernelSpec, ...]:
        return tuple(self._specs)

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        """By their names in the source; `module::name` where several modules use a name."""
        from collections import Counter

        from lowerdeck.runtime.kernel import Kernel

        uses = Counter(spec.name for spec in self.specs)
        names = [s.name if uses[s.name] == 1 else f"{s.module}::{s.name}" for s in self.specs]
        kernels = [Kernel(spec, self.target, self.code, self._devices) for spec in self.specs]
        return _ByName("kernel", zip(names, kernels, strict=True))

    @cached_property
    def functions(self) -> dict[str, HostFunction]:
        """The host functions, by name."""
        return _ByName("host function", ((item.name, item) for item in self._functions))

    def run(
        self,
        name: str,
        /,
        *arguments: object,
        device: str | Device | None = None,
        stream: object = None,
    ) -> tuple[Any, ...]:
        """Runs a host function, and returns what it returns.

        Returned memrefs are NumPy arrays, or `DeviceArray`s if any argument is on the GPU.
        """
        if name not in self._callers:
            from lowerdeck.runtime.elements import get_element
            from lowerdeck.runtime.host.call import call

            function = self.functions[name]
            for result in function.results:
                get_element(result.element)  # Refuses, before any work, what cannot come back.
            executor = self._interpreter if function.body else self._simulated_host
            self._callers[name] = partial(call, executor, function, self._devices)
        return self._callers[name](arguments, device, stream)

    def save(self, path: StrPath) -> None:
        """Writes a bundle, which `lowerdeck.load` reads without MLIR."""
        from lowerdeck.runtime import bundle

        bundle.save(self, path)

    def specialised_at_any_size(self) -> Program:
        """For tests: this program, taking specialised entries even where they do not pay."""

        def eager(entry: Entry) -> Entry:
            needed = tuple(item for item in entry.preconditions if not item.is_advice)
            return replace(entry, preconditions=needed)

        specs = [replace(spec, entries=tuple(map(eager, spec.entries))) for spec in self.specs]
        return Program(self.target, self.code, specs, self.functions.values())

    def __reduce__(self) -> tuple[Callable[[bytes], Program], tuple[bytes]]:
        """A program crosses to another process as its bundle."""
        from lowerdeck.runtime import bundle

        return bundle.from_bytes, (bundle.to_bytes(self),)

    def __repr__(self) -> str:
        return f"Program({self.target.chip}, kernels={[spec.name for spec in self.specs]})"

    @cached_property
    def _devices(self) -> Devices:
        from lowerdeck.runtime.placement import Devices

        return Devices(self.target)

    @cached_property
    def _interpreter(self) -> Interpreter:
        from lowerdeck.runtime.host.interpreter import Interpreter

        return Interpreter(self.functions, self.kernels.values())

    @cached_property
    def _simulated_host(self) -> Any:
        # By name, since the simulator needs MLIR and stands above this package.
        host = importlib.import_module("lowerdeck.simulator.host.runner")
        return host.SimulatedHost(self.code, self.kernels.values())
