"""The blocks that are resident together, and groups of their threads."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lowerdeck.runtime.device import Dim3, LaunchShape
from lowerdeck.simulator.findings import Event
from lowerdeck.simulator.memory import WORKGROUP_BASE, Region
from lowerdeck.simulator.types import round_up
from lowerdeck.simulator.values import Array

if TYPE_CHECKING:
    from lowerdeck.simulator.decode import Function
    from lowerdeck.simulator.machine import Machine
    from lowerdeck.simulator.op import Op
    from lowerdeck.targets import Target

_Unit = TypeVar("_Unit")


def coordinates(index: Any, extent: Dim3, axis: int) -> Any:
    """One coordinate of a linear index, or of an array of them; x varies fastest."""
    if (below := math.prod(extent[:axis])) > 1:
        index = index // below
    return index % extent[axis] if math.prod(extent[axis + 1 :]) > 1 else index


def _point(index: int, extent: Dim3) -> Dim3:
    x, y, z = (coordinates(index, extent, axis) for axis in range(3))
    return x, y, z


class Batch:
    """Consecutive blocks of one launch, or the one thread of host code, which has no target.

    Threads are numbered by lane. Each block takes `width` lanes, a whole number of subgroups.
    """

    def __init__(
        self,
        machine: Machine,
        function: Function,
        target: Target | None,
        shape: LaunchShape,
        blocks: range,
    ) -> None:
        self.machine = machine
        self.function = function
        self.target = target
        self.shape = shape
        self.first_block = blocks.start
        self.block_count = len(blocks)
        self.block_size = math.prod(shape.block)
        self.subgroup_size = target.subgroup_size if target else 1
        self.width = round_up(self.block_size, self.subgroup_size)
        self.lane_count = self.width * self.block_count
        self.running = np.full(self.block_count, self.block_size)
        """For each block, the threads that have not returned."""
        self.changes = 0
        """Counts what could end another thread's wait. While it stands still, nothing does."""
        self.time = 0
        """Counts instructions."""
        self.steps = 0
        """Counts work, towards the step limit."""
        self.at_end: list[Callable[[], None]] = []
        size = function.workgroup_layout.static_bytes + shape.shared_bytes
        self.workgroup = Region.with_copies(
            "workgroup memory", "workgroup", WORKGROUP_BASE, size, self.block_count
        )
        self.stack: dict[Hashable, Region] = {}
        self._units: dict[Callable[[Batch], Any], Any] = {}

    def all_threads(self) -> Threads:
        lanes = np.arange(self.lane_count).reshape(-1, self.width)
        return Threads(self, lanes[:, : self.block_size].ravel())

    def region(self, number: int) -> Region | None:
        return self.machine.memory.regions.get(number) if number else self.workgroup

    def unit(self, kind: Callable[[Batch], _Unit]) -> _Unit:
        """The state that one family of instructions keeps, made on first use."""
        if kind not in self._units:
            self._units[kind] = kind(self)
        unit: _Unit = self._units[kind]
        return unit

    def contention_order(self, count: int) -> Array | None:
        """The order in which threads get their turn at one address; None for the order of lanes."""
        random = self.machine.random
        return random.permutation(count) if random and count > 1 else None

    def event(self, lane: int, op: Op, action: str) -> Event:
        """`lane` may be negative, for a thread of an earlier batch."""
        if self.target is None:
            return Event(f"the host {action}", op.location)
        block, thread = divmod(int(lane), self.width)
        position = _point(self.first_block + block, self.shape.grid)
        return Event(action, op.location, position, _point(thread, self.shape.block))


class Threads:
    """The threads that execute one instruction together. Row `i` of a value is `lanes[i]`'s."""

    op: Op
    depth = 0
    """The number of calls under way."""
    _hosts: Array | None = None

    def __init__(self, batch: Batch, lanes: Array) -> None:
        self.batch = batch
        self.lanes = lanes

    def __len__(self) -> int:
        return len(self.lanes)

    def take(self, rows: Array) -> Threads:
        """Some of these threads at the same instruction. A row may be named more than once."""
        taken = Threads(self.batch, self.lanes[rows])
        taken.op = self.op
        taken._hosts = None if self._hosts is None else self._hosts[rows]
        return taken

    def visiting(self, hosts: Array) -> Threads:
        visitors = Threads(self.batch, self.lanes)
        visitors.op, visitors._hosts = self.op, hosts
        return visitors

    @property
    def hosts(self) -> Array:
        """The blocks whose workgroup memory they address: their own, unless they are visiting."""
        return self.blocks if self._hosts is None else self._hosts

    def repeat(self, times: int) -> Threads:
        """These threads with `times` rows each, for an instruction that makes several accesses."""
        return self.take(np.arange(len(self)).repeat(times))

    @cached_property
    def blocks(self) -> Array:
        """Counted from the batch's first block."""
        return self.lanes // self.batch.width

    @cached_property
    def in_block(self) -> Array:
        numbers: Array = self.lanes - self.blocks * self.batch.width
        return numbers

    @cached_property
    def subgroups(self) -> Array:
        return self.lanes // self.batch.subgroup_size

    @cached_property
    def in_subgroup(self) -> Array:
        return self.lanes & (self.batch.subgroup_size - 1)

    def event(self, row: int, action: str) -> Event:
        return self.batch.event(self.lanes[row], self.op, action)
