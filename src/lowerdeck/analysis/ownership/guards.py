"""Tests that a dealloc can stand under, where its place alone does not tell that a buffer leaks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, product

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import ALWAYS, NEVER, Condition, Variable
from lowerdeck.analysis.ownership.model import (
    Allocation,
    History,
    Holder,
    Owner,
    Place,
    Reference,
    Visit,
    latest,
    targets_of,
)
from lowerdeck.analysis.ownership.state import State

_MOST_ALIASES = 8


@dataclass(frozen=True)
class Flag:
    history: History[Condition] | None
    """None stands for `sparse_tensor.has_runtime_library`."""
    frees_if: bool


@dataclass(frozen=True)
class Distinct:
    """Passes if the memref's address is that of none of the `others`."""

    others: tuple[Holder, ...]


Guard = Flag | Distinct


class Guards:
    def __init__(self, state: State) -> None:
        self._state = state
        self._flags: dict[Variable, list[History[Condition] | None]] = defaultdict(list)
        self._flags[state.has_runtime_library.variable].append(None)
        for flag in state.flags.values():
            for variable in {item.variable for item in flag.contents if not item.is_constant}:
                self._flags[variable].append(flag)

    def flags(self, holder: Holder, place: Place, deciding: Iterable[Variable]) -> Iterator[Flag]:
        for flag in (flag for variable in deciding for flag in self._flags[variable]):
            if flag is None or flag.place.dominates(place):
                yield Flag(flag, frees_if=True)
                yield Flag(flag, frees_if=False)
        repeats = self._state.repeats.get(holder.place.branch)
        if repeats and ir.defining_op(holder.value) is None:
            yield Flag(repeats, frees_if=True)

    def addresses(self, holder: Holder, place: Place) -> Iterator[Distinct]:
        """Against one or two memrefs that it may be: first those that are one buffer only."""
        if not _has_address(holder):
            return
        aliases = {other: None for key in targets_of(holder) for other in self._memrefs[key]}
        visible = [item for item in aliases if item is not holder and item.place.dominates(place)]
        visible.sort(key=lambda other: (len(targets_of(other)), other.times[0]))
        del visible[_MOST_ALIASES:]
        yield from map(Distinct, chain(combinations(visible, 1), combinations(visible, 2)))

    def outcome(
        self, guard: Guard | None, held: Reference, visit: Visit
    ) -> tuple[int, Condition] | None:
        """The time from which the guard can be tested, and the paths that pass it."""
        if guard is None:
            return 0, ALWAYS
        if isinstance(guard, Distinct):
            return _distinct_paths(held, guard.others, visit)
        flag = guard.history
        known = flag.at(visit.end) if flag else (0, self._state.has_runtime_library)
        return known and (known[0], known[1] if guard.frees_if else ~known[1])

    @cached_property
    def _memrefs(self) -> dict[Allocation, list[Holder]]:
        holders: dict[Allocation, list[Holder]] = defaultdict(list)
        for holder in filter(_has_address, self._state.buffers.values()):
            for allocation in targets_of(holder):
                holders[allocation].append(holder)
        return holders


def _has_address(holder: Holder) -> bool:
    """A slice's pointer may be shifted, and a tensor's is for bufferization to choose."""
    return (
        ir.is_memref(holder.value.type)
        and not any(reference.is_slice for reference in holder.contents)
        and all(allocation.is_memref for allocation in targets_of(holder))
    )


def _distinct_paths(
    held: Reference, others: Iterable[Holder], visit: Visit
) -> tuple[int, Condition] | None:
    ready, distinct = 0, ALWAYS
    for other in others:
        if (known := other.at(visit.end)) is None:
            return None
        ready = max(ready, known[0])
        for (ours, our_paths), (theirs, their_paths) in product(
            held.targets.items(), known[1].targets.items()
        ):
            both = our_paths & their_paths
            if ours is theirs:
                distinct -= both
            elif ours.owner is Owner.FUNCTION and _may_reuse(ours, theirs, both & visit.paths):
                return None
    return ready, distinct


def _may_reuse(new: Allocation, old: Allocation, paths: Condition) -> bool:
    """Whether `old` may be gone when `new` is made, which could then get its address."""
    if old.born >= new.born or not paths.is_possible():
        return False
    is_freed = any(
        free.time <= new.born and (free.paths & paths).is_possible() for free in old.frees
    )
    is_due = old.owner is Owner.FUNCTION and latest(old.mentions, paths) < new.born
    return is_freed or is_due or old.doubt is not None or old.stored is not NEVER
