"""Orders on directed graphs, for blocks and for calls. None of them recurses on a long chain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Node = TypeVar("Node", bound=Hashable)


@dataclass(frozen=True)
class Cycle(Generic[Node]):
    members: frozenset[Node]
    schedule: list[Node | Cycle[Node]]
    """Starts with the header."""


def postorder(
    roots: Iterable[Node], successors: Mapping[Node, Sequence[Node]], unseen: set[Node]
) -> list[Node]:
    """The nodes of `unseen` that `roots` reach, which it removes from `unseen`."""
    order: list[Node] = []
    path: list[Node] = []
    pending = [iter(roots)]
    while pending:
        node = next((node for node in pending[-1] if node in unseen), None)
        if node is not None:
            unseen.remove(node)
            path.append(node)
            pending.append(iter(reversed(successors[node])))
        else:
            pending.pop()
            order += [path.pop()] if path else []
    return order


def predecessors_of(successors: Mapping[Node, Sequence[Node]]) -> defaultdict[Node, list[Node]]:
    predecessors = defaultdict(list)
    for node, targets in successors.items():
        for target in targets:
            predecessors[target].append(node)
    return predecessors


def schedule(
    order: Sequence[Node],
    successors: Mapping[Node, Sequence[Node]],
    predecessors: Mapping[Node, Sequence[Node]],
) -> list[Node | Cycle[Node]]:
    """Groups a reverse postorder into nested cycles, each item after those that lead to it."""
    items: list[Node | Cycle[Node]] = []
    unseen = set(order)
    rank = {node: index for index, node in enumerate(order)}
    for node in order:
        members = postorder([node], predecessors, unseen)
        if len(members) > 1 or (members and node in successors[node]):
            body = sorted(members, key=rank.__getitem__)[1:]
            body = postorder(successors[node], successors, set(body))[::-1]
            items.append(
                Cycle(frozenset(members), [node, *schedule(body, successors, predecessors)])
            )
        else:
            items += members
    return items


def immediate_dominators(
    order: Sequence[Node], predecessors: Mapping[Node, Sequence[Node]]
) -> dict[Node, Node]:
    """For a reverse postorder. Its first node is its own dominator."""
    rank = {node: index for index, node in enumerate(order)}
    dominators = {order[0]: order[0]}
    previous: dict[Node, Node] = {}
    while previous != dominators:
        previous = dict(dominators)
        for node in order[1:]:
            common, *others = (source for source in predecessors[node] if source in dominators)
            for other in others:
                while common != other:
                    if rank[common] > rank[other]:
                        common = dominators[common]
                    else:
                        other = dominators[other]
            dominators[node] = common
    return dominators
