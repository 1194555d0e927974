"""From the final state of a function to reports, each with the path that leads to it."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from itertools import chain, islice
from operator import attrgetter

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import Condition, Variable
from lowerdeck.analysis.ownership.model import Allocation, Event, Finding, Note, Owner
from lowerdeck.analysis.ownership.state import Decision, Misuse, State

_time = attrgetter("time")


def describe(allocation: Allocation) -> str:
    site = allocation.site
    if allocation.owner is Owner.CALLER:
        return "an argument of this function"
    if site.name == "func.call":
        return f"the result of this call to @{ir.attribute(site, 'callee')}"
    return f"the memory that '{site.name}' allocates"


def undecided(allocation: Allocation, reason: Note) -> Finding:
    message = f"cannot decide who frees {describe(allocation)}"
    return Finding(allocation.site, message, [reason], is_certain=False)


def leaking_allocations(state: State) -> list[Allocation]:
    return [item for item in state.allocations if state.returns and item.leaked.is_possible()]


def report(state: State) -> list[Finding]:
    """Each fault once, however many iterations have it."""
    faults: dict[tuple[ir.Operation, str], Finding] = {}
    doubts: dict[ir.Operation, Finding] = {}
    for misuse in state.misuses:
        allocation, key = misuse.allocation, (misuse.op, misuse.message)
        # Where ownership is in doubt, only a misuse on every path is sure to happen.
        if allocation.doubt and (allocation.created - misuse.paths).is_possible():
            doubts[allocation.site] = undecided(allocation, allocation.doubt)
        elif key not in faults:
            faults[key] = _misuse(state, misuse)
    for allocation in leaking_allocations(state):
        if allocation.doubt:
            doubts[allocation.site] = undecided(allocation, allocation.doubt)
        elif (allocation.site, "leak") not in faults:
            faults[allocation.site, "leak"] = _leak(state, allocation)
    return [*faults.values(), *doubts.values()]


def _leak(state: State, allocation: Allocation) -> Finding:
    leaked = allocation.leaked
    example = leaked.example()
    notes = _path(state, allocation, leaked, example)
    extent = "is not freed on every path" if notes else "is never freed"
    notes += _first(state.returns, example, "the function returns here without freeing it")
    return Finding(allocation.site, f"leak: {describe(allocation)} {extent}", notes)


def _misuse(state: State, misuse: Misuse) -> Finding:
    allocation, example = misuse.allocation, misuse.paths.example()
    origin = (
        "an argument of this function" if allocation.owner is Owner.CALLER else "allocated here"
    )
    notes = [(allocation.site, f"the buffer is {origin}")]
    notes += _path(state, allocation, misuse.paths, example)
    if misuse.message in ("double free", "use after free"):
        notes += _first(allocation.frees, example, "it was freed here")
    return Finding(misuse.op, misuse.message, notes)


def _first(events: list[Event], example: set[Variable], text: str) -> list[Note]:
    return next(([(event.op, text)] for event in events if event.paths.includes(example)), [])


def _path(
    state: State, allocation: Allocation, paths: Condition, example: set[Variable]
) -> list[Note]:
    """The branches of `example` that lead to `paths`, in the order that they are taken."""
    end = allocation.mentions[-1].time if allocation.mentions else allocation.born
    taken: list[Decision] = []
    for variable in paths.given(allocation.created).variables():
        # Many branches may test one thing: the telling one is beside the buffer's last mention.
        decisions = state.decisions[variable]
        first = bisect_left(decisions, allocation.born, key=_time)
        last = bisect_right(decisions, end, key=_time)
        order = chain(reversed(range(first, last)), range(last, len(decisions)), range(first))
        taken += islice((decisions[i] for i in order if decisions[i].paths.includes(example)), 1)
    return list(dict.fromkeys((item.op, item.description) for item in sorted(taken, key=_time)))
