"""Launching one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from lowerdeck.errors import LaunchError
from lowerdeck.runtime import arguments as checks
from lowerdeck.runtime.arguments import Extents
from lowerdeck.runtime.code import Code
from lowerdeck.runtime.device import Device, Launch, Stream
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.layout import Layout
from lowerdeck.runtime.placement import Devices, Placement
from lowerdeck.runtime.spec import Entry, KernelSpec, Parameter
from lowerdeck.runtime.view import View
from lowerdeck.targets import Target

T = TypeVar("T")

Request = tuple[Extents, Extents, Extents | None, int]
"""A launch's grid, block, cluster and dynamic workgroup bytes, before they are checked."""

Start = Callable[[Stream], None]

_REMEMBERED = 1024


class Kernel:
    """A kernel with all its entries. Each launch takes the first whose preconditions hold."""

    def __init__(self, spec: KernelSpec, target: Target, code: Code, devices: Devices) -> None:
        self.spec = spec
        self._target = target
        self._code = code
        self._devices = devices
        self._scalars = [
            i for i, item in enumerate(spec.parameters) if not checks.takes_array(item)
        ]
        self._layouts: dict[object, Layout] = {}
        self._starts: dict[object, Start] = {}

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.spec.parameters

    @property
    def shared_bytes(self) -> int:
        """The workgroup memory that the compiler planned for the general entry."""
        return self.spec.entries[-1].shared_bytes

    def launch(
        self,
        *arguments: object,
        grid: Extents,
        block: Extents,
        cluster: Extents | None = None,
        dynamic_shared_bytes: int = 0,
        device: str | Device | None = None,
        stream: object = None,
    ) -> None:
        """Runs the kernel, which writes its outputs in place.

        With arrays on the GPU this returns once the launch is queued on `stream`, or on their
        library's current stream. Arrays on the host are copied to the device and back.
        """
        placement = self._place(arguments)
        work = partial(self.start, (grid, block, cluster, dynamic_shared_bytes))
        opened = self._devices.get(device, placement.ordinal)
        placement.run(opened, work, self.spec.parameters, stream)

    def prepare(
        self,
        *arguments: object,
        grid: Extents,
        block: Extents,
        cluster: Extents | None = None,
        dynamic_shared_bytes: int = 0,
        device: str | Device | None = None,
    ) -> Callable[..., None]:
        """Checks a launch now, and returns a function that makes it each time it is called.

        That function takes an optional `stream`. It keeps the arrays, which must not be resized.
        """
        placement = self._place(arguments)
        request = grid, block, cluster, dynamic_shared_bytes
        opened = self._devices.get(device, placement.ordinal)
        values = self._encode_scalars(placement.values)
        if placement.on_host:  # Their place on the device is new each time.
            self._layout(values, request)
            return partial(placement.run, opened, partial(self.start, request), self.parameters)
        start = self._prepare(opened, values, request)
        return partial(placement.run, opened, lambda _, __, on: start(on), self.parameters)

    def entry_for(
        self,
        *arguments: object,
        grid: Extents,
        block: Extents,
        cluster: Extents | None = None,
        dynamic_shared_bytes: int = 0,
    ) -> Entry:
        """The entry that this launch would take, on any device."""
        values = self._encode_scalars(self._place(arguments).values)
        layout = self._layout(values, (grid, block, cluster, dynamic_shared_bytes))
        return layout.choose(values).entry

    def start(self, request: Request, device: Device, values: Sequence[Any], on: Stream) -> None:
        """Queues a launch whose arrays are views of `device`'s memory."""
        if self._scalars:
            values = self._encode_scalars(values)
        key = (device, request, *values)
        try:
            start = self._starts.get(key)
        except TypeError:  # Such as a grid given as a list.
            return self._prepare(device, values, request)(on)
        if start is None:
            start = self._prepare(device, values, request)
            if device.ordinal is not None:  # A simulator is too large to keep alive.
                remember(self._starts, key, start)
        start(on)

    def __repr__(self) -> str:
        parameters = ", ".join(f"{item.name}: {item.type}" for item in self.parameters)
        return f"Kernel({self.name}({parameters}))"

    def _place(self, arguments: Sequence[object]) -> Placement:
        checks.check_count(self.spec.name, self.spec.parameters, len(arguments))
        return Placement(arguments)

    def _encode_scalars(self, values: Sequence[Any]) -> Sequence[Any]:
        encoded = list(values)
        for index in self._scalars:
            parameter = self.spec.parameters[index]
            try:
                encoded[index] = checks.encode_scalar(get_element(parameter.type), values[index])
            except LaunchError as error:
                raise checks.refusal(self.name, parameter, error) from None
        return encoded

    def _layout(self, values: Sequence[Any], request: Request) -> Layout:
        key = (request, *[value[1:] if type(value) is View else type(value) for value in values])
        try:
            layout = self._layouts.get(key)
        except TypeError:
            return self._lay_out(values, request)
        return layout or remember(self._layouts, key, self._lay_out(values, request))

    def _lay_out(self, values: Sequence[Any], request: Request) -> Layout:
        shape = checks.check_shape(self.spec, self._target, *request)
        return Layout(self.spec, self._target, shape, values)

    def _prepare(self, device: Device, values: Sequence[Any], request: Request) -> Start:
        layout = self._layout(values, request)
        if layout.is_empty:
            return _do_nothing
        choice = layout.choose(values)
        encoded = layout.encode(values, device) + choice.trailing
        return device.prepare(
            Launch(self._target, self._code, choice.entry.symbol, choice.shape, encoded)
        )


def remember(memory: dict[Any, T], key: object, value: T) -> T:
    """Keeps `memory` small. Forgetting everything at once costs nothing on the way there."""
    if len(memory) >= _REMEMBERED:
        memory.clear()
    memory[key] = value
    return value


def _do_nothing(stream: Stream) -> None:
    pass
