"""Decoded code: straight runs of instructions over numbered slots, and the edges between them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, Effect
from lowerdeck.simulator.values import Array

THREADS = 0
"""The slot that holds the executing `Threads`: the first operand of every effect."""
DISCARD = 1
"""The slot for results that do not exist."""


@dataclass(slots=True)
class Instruction:
    op: Op
    run: Compute
    operands: tuple[int, ...]
    result: int
    last_uses: tuple[int, ...] = ()


@dataclass(slots=True)
class Edge:
    target: int
    sources: tuple[int, ...] = ()
    parameters: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True)
class Branch:
    selector: int
    choose: Callable[[Array], Array]
    """Gives each thread's edge."""


@dataclass(frozen=True, slots=True)
class Call:
    callee: str
    arguments: tuple[int, ...]
    result: int


@dataclass(frozen=True, slots=True)
class Return:
    result: int


@dataclass(frozen=True, slots=True)
class Latch:
    polls: bool
    """The loop may be waiting for another thread, so it must let the others run."""


@dataclass(slots=True, eq=False)
class Segment:
    """Threads can wait, part and meet between segments only."""

    op: Op
    """Where messages place the threads that are about to run it."""
    entry: Effect | None = None
    """The first instruction, if threads may have to wait before it."""
    instructions: list[Instruction] = field(default_factory=list)
    ending: Branch | Call | Return | Latch | None = None
    edges: list[Edge] = field(default_factory=list)
    live: tuple[int, ...] = ()
    """The slots that hold a value on entry and are read later."""


def mark_liveness(segments: Sequence[Segment], constants: set[int]) -> None:
    """Fill in `live` and `last_uses`, so that only live values are kept, split and merged."""
    fixed = constants | {THREADS, DISCARD}
    live_in: list[set[int]] = [set() for _ in segments]
    changed = True
    while changed:
        changed = False
        for index in reversed(range(len(segments))):
            live = _live_at_end(segments[index], live_in) - fixed
            for instruction in reversed(segments[index].instructions):
                operands = set(instruction.operands) - fixed
                instruction.last_uses = tuple((operands | {instruction.result}) - live)
                live.discard(instruction.result)
                live |= operands
            changed |= live != live_in[index]
            live_in[index] = live
    for segment, live in zip(segments, live_in, strict=True):
        segment.live = tuple(live)


def _live_at_end(segment: Segment, live_in: Sequence[set[int]]) -> set[int]:
    live: set[int] = set()
    for edge in segment.edges:
        live |= live_in[edge.target].difference(edge.parameters).union(edge.sources)
    match segment.ending:
        case Branch(selector=slot) | Return(result=slot):
            live.add(slot)
        case Call(arguments=arguments, result=result):
            live.discard(result)
            live.update(arguments)
    return live
