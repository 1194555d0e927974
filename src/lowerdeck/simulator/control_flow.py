"""Orders a function's blocks so that always running the earliest one reconverges the threads."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Loop:
    latch: int
    """A new, empty node through which every back edge of the loop goes."""
    body: frozenset[int]


@dataclass(frozen=True)
class Layout:
    order: list[int]
    """The reachable nodes. Joins follow their branches, and a loop's exits follow its latch."""
    loops: dict[int, Loop]
    """By header."""
    back_edges: set[tuple[int, int]]


def lay_out(successors: Sequence[Sequence[int]]) -> Layout:
    """Node 0 is the entry. Latches are numbered from `len(successors)` on."""
    reachable, back_edges = _search(successors)
    predecessors = defaultdict(list)
    for node in reachable:
        for successor in successors[node]:
            predecessors[successor].append(node)

    loops: dict[int, Loop] = {}
    for header in sorted({header for _, header in back_edges}):
        body = {header}
        pending = [node for node in predecessors[header] if (node, header) in back_edges]
        while pending:
            if (node := pending.pop()) not in body:
                body.add(node)
                pending += predecessors[node]
        loops[header] = Loop(len(successors) + len(loops), frozenset(body))

    forward = [
        [loops[to].latch if (node, to) in back_edges else to for to in targets]
        for node, targets in enumerate(successors)
    ]
    for loop in loops.values():
        inner_latches = {loops[node].latch for node in loop.body if node in loops}
        targets = {to for node in loop.body for to in forward[node]}
        forward.append(sorted(targets - loop.body - inner_latches))
    return Layout(_search(forward)[0][::-1], loops, back_edges)


def _search(successors: Sequence[Sequence[int]]) -> tuple[list[int], set[tuple[int, int]]]:
    """Depth first from node 0: the nodes in post-order, and the back edges."""
    finished, back_edges = [], set()
    is_open = {0: True}
    stack = [(0, reversed(successors[0]))]
    while stack:
        node, remaining = stack[-1]
        successor = next(remaining, None)
        if successor is None:
            is_open[node] = False
            finished.append(stack.pop()[0])
        elif successor not in is_open:
            is_open[successor] = True
            stack.append((successor, reversed(successors[successor])))
        elif is_open[successor]:
            back_edges.add((node, successor))
    return finished, back_edges
