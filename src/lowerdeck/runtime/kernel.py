"""Launching one kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lowerdeck.errors import LaunchError
from lowerdeck.runtime import arguments as checks
from lowerdeck.runtime.arguments import Extents
from lowerdeck.runtime.code import Code
from lowerdeck.runtime.device import Device, Launch, Start, Stream
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.layout import Choice, Layout
from lowerdeck.runtime.memo import remember
from lowerdeck.runtime.placement import Devices, Placement, Work
from lowerdeck.runtime.spec import Entry, KernelSpec, Parameter
from lowerdeck.runtime.view import View
from lowerdeck.targets import Target

Request = tuple[Extents, Extents, Extents | None, int]
"""A launch's grid, block, cluster and dynamic workgroup bytes, before they are checked."""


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
        work = self.starter((grid, block, cluster, dynamic_shared_bytes))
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
        layout = self._layout(values, request)
        if placement.on_host or layout.is_empty:  # A host array's copy is new each time.
            return partial(placement.run, opened, self.starter(request), self.parameters)
        choice = layout.choose(values)
        encoded = layout.encode(values, opened) + choice.trailing
        start = self._load(opened, choice, encoded)
        return partial(placement.run, opened, lambda _, __, on: start(encoded, on), self.parameters)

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

    def starter(self, request: Request) -> Work[None]:
        """Queues launches on views of a device's memory, which may differ in addresses alone."""
        layout: Layout | None = None

        def work(device: Device, values: Sequence[Any], on: Stream) -> None:
            nonlocal layout
            if self._scalars:
                values = self._encode_scalars(values)
            layout = layout or self._layout(values, request)
            if not layout.is_empty:
                choice = layout.choose(values)
                encoded = layout.encode(values, device) + choice.trailing
                start = choice.starts.get(device) or self._load(device, choice, encoded)
                start(encoded, on)

        return work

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
        except TypeError:  # Such as a grid given as a list.
            return self._lay_out(values, request)
        return layout or remember(self._layouts, key, self._lay_out(values, request))

    def _lay_out(self, values: Sequence[Any], request: Request) -> Layout:
        shape = checks.check_shape(self.spec, self._target, *request)
        return Layout(self.spec, self._target, shape, values)

    def _load(self, device: Device, choice: Choice, encoded: Sequence[bytes]) -> Start:
        symbol, sizes = choice.entry.symbol, [*map(len, encoded)]
        launch = Launch(self._target, self._code, symbol, choice.shape, sizes, self.spec.persistent)
        start = device.prepare(launch)
        if device.ordinal is not None:  # A simulator is too large to keep alive.
            choice.starts[device] = start
        return start
