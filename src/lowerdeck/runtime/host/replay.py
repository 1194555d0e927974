"""Repeats what a call did to its device, without working it out again.

A function that reads no memory on the host does the same whenever its scalars, and the shapes and
alignments of its arrays, are the same. Only the addresses differ.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lowerdeck.errors import SourceLocation
from lowerdeck.runtime.device import ALLOCATION_ALIGNMENT
from lowerdeck.runtime.host.heap import Allocation, Buffer, Heap
from lowerdeck.runtime.host.plan import Block, HostFunction, Step
from lowerdeck.runtime.placement import Work
from lowerdeck.runtime.view import View, new_view

_MAX_ACTIONS = 1024
_READS_MEMORY = ("memref.load", "memref.reshape")


class _Relative(NamedTuple):
    """A view at `shift` bytes from the argument or allocation `anchor`."""

    position: int
    anchor: int
    shift: int
    layout: tuple[Any, ...]


class _Allocate(NamedTuple):
    size: int
    origin: SourceLocation | None
    automatic: bool


class _Free(NamedTuple):
    anchor: int
    location: SourceLocation | None


class _Perform(NamedTuple):
    work: Work[None]
    values: list[Any]
    relatives: list[_Relative]


def call_key(values: Sequence[Any]) -> Hashable:
    """Equal for calls that may share a recording. `repr` tells 0.0 from -0.0, and 1 from 1.0."""
    return tuple(
        [(v[0] % ALLOCATION_ALIGNMENT, v[1:]) if type(v) is View else repr(v) for v in values]
    )


class Recording:
    def __init__(self, arguments: Sequence[Any]) -> None:
        self._addresses = _addresses(arguments)
        self._anchors: dict[Allocation, int] = {}
        self._actions: list[_Allocate | _Free | _Perform] = []
        self._results: list[Any] = []
        self._result_views: list[_Relative] = []

    def __bool__(self) -> bool:
        """Whether it is still short enough to go on with, and to keep."""
        return len(self._actions) < _MAX_ACTIONS

    def allocated(self, allocation: Allocation) -> None:
        self._anchors[allocation] = len(self._addresses)
        self._addresses.append(allocation.address)
        self._actions.append(_Allocate(allocation.size, allocation.origin, allocation.automatic))

    def freed(self, allocation: Allocation, location: SourceLocation | None) -> None:
        self._actions.append(_Free(self._anchors[allocation], location))

    def performed(self, work: Work[None], operands: Sequence[Any], values: list[Any]) -> None:
        self._actions.append(_Perform(work, values, self._relatives(operands)))

    def returned(self, results: list[Any]) -> None:
        self._results, self._result_views = results, self._relatives(results)

    def replay(self, arguments: Sequence[Any], heap: Heap) -> list[Any]:
        addresses = _addresses(arguments)
        allocations: dict[int, Allocation] = {}
        for action in self._actions:
            if isinstance(action, _Perform):
                values = action.values.copy()
                for position, anchor, shift, layout in action.relatives:
                    values[position] = new_view((addresses[anchor] + shift, *layout))
                action.work(heap.device, values, heap.stream)
            elif isinstance(action, _Allocate):
                allocation = allocations[len(addresses)] = heap.allocate(*action)
                addresses.append(allocation.address)
            else:
                heap.free(allocations[action.anchor], action.location)
        results = self._results.copy()
        for position, anchor, shift, layout in self._result_views:
            view = new_view((addresses[anchor] + shift, *layout))
            results[position] = Buffer(view, allocations.get(anchor))
        return results

    def _relatives(self, operands: Sequence[Any]) -> list[_Relative]:
        """Globals are left out, since they never move."""
        relatives = []
        for position, operand in enumerate(operands):
            if type(operand) is Buffer:
                view, allocation, argument = operand
                anchor = self._anchors[allocation] if allocation else argument
                if anchor is not None:
                    shift = view.address - self._addresses[anchor]
                    relatives.append(_Relative(position, anchor, shift, view[1:]))
        return relatives


def can_be_replayed(function: HostFunction, functions: Mapping[str, HostFunction]) -> bool:
    reachable = [function.name]
    for name in reachable:
        caller = functions[name]
        assert caller.body
        blocks = list(_blocks(caller.body))
        steps = [step for block in blocks for step in block.steps]
        pointers = {
            s.results[0] for s in steps if s.op == "memref.extract_aligned_pointer_as_index"
        }
        if any(pointers.intersection(block.results) for block in blocks):
            return False
        for step in steps:
            if step.op in _READS_MEMORY or _needs_the_whole_address(step, pointers, caller):
                return False
            if step.op == "func.call" and step.text not in reachable:
                reachable.append(step.text)
    return True


def _needs_the_whole_address(step: Step, pointers: set[int], function: HostFunction) -> bool:
    if step.op in ("memref.alloc", "memref.alloca"):
        return step.numbers[0] > ALLOCATION_ALIGNMENT
    if pointers.isdisjoint(step.operands):
        return False
    divisor = function.registers[step.operands[-1]]
    return not (step.op == "arith.remui" and divisor and ALLOCATION_ALIGNMENT % divisor == 0)


def _blocks(block: Block) -> Iterator[Block]:
    yield block
    for step in block.steps:
        for inner in step.blocks:
            yield from _blocks(inner)


def _addresses(arguments: Sequence[Any]) -> list[int]:
    return [value[0] if type(value) is View else 0 for value in arguments]
