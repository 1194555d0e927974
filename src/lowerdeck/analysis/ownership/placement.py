"""Chooses deallocs that free each leaked allocation exactly once, on exactly its leaking paths.

A candidate is a value at a place. It is taken if, on every path through that place, the value is
an allocation that leaks there and that nothing mentions afterwards.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from lowerdeck import ir
from lowerdeck.analysis.ownership import graphs
from lowerdeck.analysis.ownership.conditions import NEVER, Condition
from lowerdeck.analysis.ownership.findings import leaking_allocations, undecided
from lowerdeck.analysis.ownership.functions import OVERWHELMED, FunctionOwnership, too_complex
from lowerdeck.analysis.ownership.guards import Guard, Guards
from lowerdeck.analysis.ownership.model import (
    Allocation,
    Finding,
    History,
    Holder,
    Place,
    Token,
    Visit,
    latest,
    targets_of,
)
from lowerdeck.analysis.ownership.sparse import is_sparse
from lowerdeck.analysis.ownership.state import State


@dataclass
class Dealloc:
    buffer: ir.Value
    place: Place
    guard: Guard | None
    site: ir.Operation | None = None
    """An op whose allocation it frees."""
    position: int = 0
    """How many of the place's ops come first."""
    on_device: bool = False
    is_async: bool = False
    after: list[ir.Value] = field(default_factory=list)
    """The tokens of ops that may still be using the buffer."""


@dataclass
class Plan:
    deallocs: list[Dealloc] = field(default_factory=list)
    undecided: list[Finding] = field(default_factory=list)
    needs_flags: bool = False
    """Whether some allocation's owner is known only to flags that the function does not have."""


def plan_deallocs(ownership: FunctionOwnership) -> Plan:
    if ownership.state is not None:
        with suppress(*OVERWHELMED):
            return _plan(ownership.state)
    return Plan(undecided=[too_complex(ownership.function)])


def _plan(state: State) -> Plan:
    plan, planner = Plan(), _Planner(state)
    reasons = {
        item.allocation: (item.op, f"mend this {item.message} first") for item in state.misuses
    }
    undecided_sites: dict[ir.Operation, Finding] = {}
    for leaking, holders in _groups(state):
        reasons |= {item: item.doubt for item in leaking if item.doubt}
        fixable = [allocation for allocation in leaking if allocation not in reasons]
        # Freeing each buffer by its first name reads best; a loop may leave only the later names.
        for order in (holders, holders[::-1]):
            if (deallocs := planner.cover(fixable, sorted(order, key=_is_superseded))) is not None:
                plan.deallocs += deallocs
                break
        else:
            plan.needs_flags = True
            reason = "no value in this function tells on which paths it is still to be freed"
            reasons |= dict.fromkeys(fixable, (state.function, reason))
        undecided_sites |= {
            item.site: undecided(item, reasons[item]) for item in leaking if item in reasons
        }
    plan.undecided = list(undecided_sites.values())
    return plan


def _groups(state: State) -> Iterator[tuple[list[Allocation], list[Holder]]]:
    """The leaking allocations that share values, with those values in program order."""
    leaking = dict.fromkeys(leaking_allocations(state))
    held: dict[Allocation | Holder, list[Allocation | Holder]] = {
        holder: [key for key in targets_of(holder) if key in leaking]
        for holder in state.buffers.values()
        if not any(reference.is_slice for reference in holder.contents)
    }
    linked = graphs.predecessors_of(held) | held
    unseen = {*linked, *leaking}
    for allocation in leaking:
        if group := graphs.postorder([allocation], linked, unseen):
            holders = [item for item in group if isinstance(item, History)]
            allocations = [item for item in group if isinstance(item, Allocation)]
            allocations.sort(key=lambda item: item.born)
            yield allocations, sorted(holders, key=lambda holder: holder.times[0])


def _is_superseded(holder: Holder) -> bool:
    return any(
        key.updates and key.updates[-1].time > holder.times[-1] for key in targets_of(holder)
    )


def _places_below(holder: Holder) -> Iterator[Place]:
    """The places where the holder is in scope and its allocations' fate may still be open."""
    start = holder.times[0]
    end = max((key.mentions[-1].time for key in targets_of(holder) if key.mentions), default=0)
    waiting = [holder.place]
    while waiting:
        place = waiting.pop()
        yield place
        first = bisect_left(place.arms, start, key=lambda arm: arm[0])
        last = bisect_left(place.arms, end + 1, key=lambda arm: arm[0])
        # The other arms of the branch that holds the last mention come after it.
        while (
            0 < last < len(place.arms)
            and place.arms[last][1].branch == place.arms[last - 1][1].branch
        ):
            last += 1
        waiting += reversed([*(arm for _, arm in place.arms[first:last]), *place.dominated])


class _Planner:
    def __init__(self, state: State) -> None:
        self._remaining: dict[Allocation, Condition] = {}
        self._guards = Guards(state)

    def cover(self, allocations: list[Allocation], holders: list[Holder]) -> list[Dealloc] | None:
        self._remaining = {allocation: allocation.leaked for allocation in allocations}
        deallocs = []
        for candidates in (
            self._in_own_block,
            self._in_branches,
            self._under_flags,
            self._under_address_tests,
        ):
            for holder in holders:
                targets = targets_of(holder)
                for dealloc in candidates(holder):
                    if not self._any_left(targets):
                        break
                    if self._take(holder, dealloc):
                        deallocs.append(dealloc)
            if not self._any_left(allocations):
                return deallocs
        return None

    def _any_left(self, allocations: list[Allocation]) -> bool:
        return any(self._remaining.get(key, NEVER).is_possible() for key in allocations)

    def _in_own_block(self, holder: Holder) -> Iterator[Dealloc]:
        yield Dealloc(holder.value, holder.place, None)

    def _in_branches(self, holder: Holder) -> Iterator[Dealloc]:
        return (Dealloc(holder.value, place, None) for place in _places_below(holder))

    def _under_flags(self, holder: Holder) -> Iterator[Dealloc]:
        deciding = {
            variable: None
            for key in targets_of(holder)
            for variable in self._remaining.get(key, NEVER).variables()
        }
        for place in _places_below(holder):
            for guard in self._guards.flags(holder, place, deciding):
                yield Dealloc(holder.value, place, guard)

    def _under_address_tests(self, holder: Holder) -> Iterator[Dealloc]:
        for place in _places_below(holder):
            for guard in self._guards.addresses(holder, place):
                yield Dealloc(holder.value, place, guard)

    def _take(self, holder: Holder, dealloc: Dealloc) -> bool:
        """Completes `dealloc` and counts what it frees, if it is right on every visit."""
        remaining: dict[Allocation, Condition] = {}
        for visit in dealloc.place.visits:
            held = holder.at(visit.end)
            guarded = held and self._guards.outcome(dealloc.guard, held[1], visit)
            if held is None or guarded is None:
                return False
            for allocation, paths in held[1].targets.items():
                freed = visit.paths & guarded[1] & paths
                if not freed.is_possible():
                    continue
                left = remaining.get(allocation, self._remaining.get(allocation, NEVER))
                ready = max(held[0], guarded[0], latest(allocation.mentions, freed))
                # Inserting into a sparse tensor moves its storage: only the newest value has it.
                is_stale = latest(allocation.updates, freed) > held[0]
                if (
                    ready > visit.end
                    or (freed - left).is_possible()
                    or (is_stale and is_sparse(holder.value))
                    or not _order_after_tokens(dealloc, allocation, freed, visit)
                ):
                    return False
                dealloc.position = max(dealloc.position, visit.ops_until(ready))
                remaining[allocation] = left - freed
        allocators = {allocation.on_device for allocation in remaining}
        if len(allocators) != 1 or (True in allocators and ir.is_tensor(holder.value.type)):
            return False
        dealloc.site, dealloc.on_device = next(iter(remaining)).site, allocators.pop()
        dealloc.is_async = any(allocation.is_async for allocation in remaining)
        self._remaining |= remaining
        return True


def _order_after_tokens(
    dealloc: Dealloc, allocation: Allocation, freed: Condition, visit: Visit
) -> bool:
    """Makes `dealloc` depend on each asynchronous user that the host never waits for."""
    implied: set[Token] = set()
    for token in reversed(allocation.tokens):
        if token not in implied and ((freed & token.issued) - token.awaited).is_possible():
            definition = _visible(token, dealloc.place, visit)
            if definition is None or not allocation.on_device:
                return False
            value, time = definition
            dealloc.position = max(dealloc.position, visit.ops_until(time))
            dealloc.after += [value] if value not in dealloc.after else []
        if not (freed - token.issued).is_possible():
            implied.update(earlier for _, earlier in token.dependencies)
    return True


def _visible(token: Token | None, place: Place, visit: Visit) -> tuple[ir.Value, int] | None:
    """The token, or one that depends on it, as a value that is in scope at `place`."""
    while token is not None:
        if token.definition:
            value, home, time = token.definition
            if home.dominates(place) and time <= visit.end:
                return value, time
        token = token.successor
    return None
