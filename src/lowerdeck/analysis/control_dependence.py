"""Which branches decide whether, and how often, each block of a region runs."""

from __future__ import annotations

from lowerdeck import ir


def deciding_blocks(region: ir.Region) -> dict[ir.Block, list[ir.Block]]:
    """For each block, those with one successor that always leads to it and one that may not."""
    blocks = list(region.blocks)
    number = {block: index for index, block in enumerate(blocks)}
    successors = [
        [number[target] for target in ir.terminator(block).successors] or [len(blocks)]
        for block in blocks
    ]
    parent = _post_dominators(successors)
    deciders: dict[ir.Block, list[ir.Block]] = {block: [] for block in blocks}
    for source, targets in enumerate(successors):
        for target in targets:
            while target != parent[source]:
                deciders[blocks[target]].append(blocks[source])
                target = parent[target]
    return deciders


def _post_dominators(successors: list[list[int]]) -> dict[int, int]:
    """The nearest node that every path from a node goes through. `len(successors)` is the exit.

    This is Cooper, Harvey and Kennedy's iteration, on the reversed graph.
    """
    exit_ = len(successors)
    endless = set(range(exit_)) - set(_backward_order(successors))
    successors = [[*to, exit_] if node in endless else to for node, to in enumerate(successors)]
    order = _backward_order(successors)
    rank = {node: index for index, node in enumerate(order)}
    parent = {exit_: exit_}
    changed = True
    while changed:
        changed = False
        for node in order[1:]:
            meet, *others = (target for target in successors[node] if target in parent)
            for other in others:
                while meet != other:
                    nearer, farther = sorted((meet, other), key=rank.__getitem__)
                    meet, other = nearer, parent[farther]
            changed |= parent.get(node) != meet
            parent[node] = meet
    return parent


def _backward_order(successors: list[list[int]]) -> list[int]:
    """The exit, then the nodes that reach it, nearest first."""
    predecessors: list[list[int]] = [[] for _ in range(len(successors) + 1)]
    for node, targets in enumerate(successors):
        for target in targets:
            predecessors[target].append(node)
    order, seen = [len(successors)], set()
    for node in order:
        for predecessor in predecessors[node]:
            if predecessor not in seen:
                seen.add(predecessor)
                order.append(predecessor)
    return order
