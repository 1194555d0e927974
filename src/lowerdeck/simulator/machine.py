"""The state that outlives a launch, and the division of a launch into batches."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lowerdeck.errors import SourceLocation
from lowerdeck.runtime.device import LaunchShape
from lowerdeck.simulator import DEFAULT_STEP_LIMIT
from lowerdeck.simulator.batch import Batch
from lowerdeck.simulator.clusters import cluster_period
from lowerdeck.simulator.decode import Function, Module
from lowerdeck.simulator.findings import Fault, Finding
from lowerdeck.simulator.memory import Memory, Space
from lowerdeck.simulator.observer import Observer
from lowerdeck.simulator.scheduler import Scheduler
from lowerdeck.simulator.types import round_up
from lowerdeck.simulator.values import Value, from_python, to_bytes, to_python
from lowerdeck.targets import Target

_BATCH_LANES = 1 << 15
"""Enough to hide Python's cost for each instruction, and few enough for values to stay in cache."""
_BATCH_BYTES = 1 << 26
_HOST_STEP_FACTOR = 10
_ONE_THREAD = LaunchShape((1, 1, 1), (1, 1, 1))

External = Callable[..., Any]


class Machine:
    """Runs functions on one memory. With a `seed`, the schedule is shuffled."""

    def __init__(
        self,
        observers: Iterable[Observer] = (),
        seed: int | None = None,
        step_limit: int = DEFAULT_STEP_LIMIT,
    ) -> None:
        self.memory = Memory()
        self.observers = list(observers)
        self.random = None if seed is None else np.random.default_rng(seed)
        self.step_limit = step_limit
        self.externals: Mapping[str, External] = {}
        self.call_location: SourceLocation | None = None
        """Where host code last called an external function."""
        self._globals: dict[tuple[Module, str], int] = {}

    def report(self, finding: Finding) -> bool:
        """Tell the observers, and return whether one of them wants the run to go on."""
        return any([observer.found(finding) for observer in self.observers])  # noqa: C419

    def fault(self, finding: Finding) -> None:
        """Report what would stop a GPU."""
        if not self.report(finding):
            raise Fault(finding)

    def launch(
        self, kernel: Function, target: Target, shape: LaunchShape, arguments: Sequence[Value]
    ) -> None:
        blocks = range(math.prod(shape.grid))
        count = _resident_blocks(kernel, target, shape)
        for observer in self.observers:
            observer.launch_began()
        try:
            for start in blocks[::count]:
                batch = Batch(self, kernel, target, shape, blocks[start : start + count])
                for observer in self.observers:
                    observer.batch_began(batch)
                self._run(batch, arguments, -(-batch.lane_count // _BATCH_LANES))
        finally:
            for observer in self.observers:
                observer.launch_ended()

    def call(
        self,
        module: Module,
        name: str,
        arguments: Sequence[Any] = (),
        externals: Mapping[str, External] | None = None,
    ) -> Any:
        """Run a function of a host module. Values are Python numbers, and tuples for aggregates.

        `externals` handle the calls of declared functions; they may launch kernels.
        """
        function = module.function(name)
        values = [
            from_python(*pair) for pair in zip(arguments, function.parameter_types, strict=True)
        ]
        outer, self.externals = self.externals, externals or {}
        try:
            result = self._run_alone(function, values)
        finally:
            self.externals = outer
        return None if result is None else to_python(result)

    def global_address(self, module: Module, name: str) -> int:
        """The address of a global outside workgroup memory, which is initialised on first use."""
        if (module, name) not in self._globals:
            op = module.symbols[name]
            with op.naming_gaps():
                type_ = op.type("global_type")
            space: Space = "constant" if op.has("constant") else "global"
            region = self.memory.reserve(type_.size, f"@{name}", space)
            self._globals[module, name] = region.base
            if op.has("value"):
                with op.naming_gaps():
                    region.data[:] = op.initial_bytes(type_)
            elif module.defines(name):
                region.data[:] = to_bytes(self._run_alone(module.function(name), ()), type_)[0]
        return self._globals[module, name]

    def _run_alone(self, function: Function, arguments: Sequence[Value]) -> Value | None:
        batch = Batch(self, function, None, _ONE_THREAD, range(1))
        return self._run(batch, arguments, _HOST_STEP_FACTOR)

    def _run(self, batch: Batch, arguments: Sequence[Value], step_factor: int) -> Value | None:
        try:
            with np.errstate(all="ignore"):
                return Scheduler(batch, self.step_limit * step_factor).run(arguments)
        finally:
            for region in batch.stack.values():
                self.memory.discard(region)


def _resident_blocks(kernel: Function, target: Target, shape: LaunchShape) -> int:
    width = round_up(math.prod(shape.block), target.subgroup_size)
    shared_bytes = kernel.workgroup_layout.static_bytes + shape.shared_bytes
    stack_bytes = width * sum(function.stack_bytes for function in kernel.reachable)
    count = min(_BATCH_LANES // width, _BATCH_BYTES // max(shared_bytes + stack_bytes, 1))
    if kernel.polls:
        # Blocks may wait for each other, so as many must be resident as on a real card.
        per_unit = min(
            target.max_blocks_per_unit,
            target.max_threads_per_unit // width,
            target.shared_bytes_per_unit // max(shared_bytes, 1),
        )
        count = max(count, per_unit * target.units)
    return round_up(max(count, 1), cluster_period(shape))
