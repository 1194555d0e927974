"""Edits that straighten control flow, in the `cf` and `llvm` dialects."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.ir import build


def branch_edges(module: ir.Operation) -> list[tuple[ir.Operation, int]]:
    branches = ir.find(module, "cf.cond_br", "llvm.cond_br")
    return [(branch, side) for branch in branches for side in (0, 1)]


def take_edges(module: ir.Operation, edges: Sequence[tuple[ir.Operation, int]]) -> None:
    """Makes each branch go one way, and deletes the blocks that are cut off."""
    for branch, side in list(dict(edges).items()):
        passed, count = list(branch.operands)[1:], len(branch.successors[0].arguments)
        with build.before(branch):
            ir.Operation.create(
                branch.name.replace("cond_", ""),
                operands=passed[count:] if side else passed[:count],
                successors=[branch.successors[side]],
            )
        branch.erase()
    _delete_unreachable_blocks(module)


def jumps(module: ir.Operation) -> list[ir.Operation]:
    """The jumps that are the only way into their block."""
    found = ir.find(module, "cf.br", "llvm.br")
    return [jump for jump in found if len(jump.successors[0].predecessors) == 1]


def join_blocks(module: ir.Operation, chosen: Sequence[ir.Operation]) -> None:
    for jump in chosen:
        target = jump.successors[0]
        for argument, value in zip(target.arguments, jump.operands, strict=True):
            argument.replace_all_uses_with(value)
        for op in ir.ops_in(target):
            op.move_before(jump)
        jump.erase()
    _delete_unreachable_blocks(module)


def _delete_unreachable_blocks(module: ir.Operation) -> None:
    # The bindings cannot erase a block, but they can erase an op that holds it.
    holder = ir.Operation.create("builtin.module", regions=1, ip=False)
    for region in [region for op in ir.walk(module) for region in op.regions]:
        blocks = list(region.blocks)
        reached, pending = set(blocks[:1]), blocks[:1] if len(blocks) > 1 else []
        while pending:
            fresh = set(pending.pop().successors) - reached
            reached |= fresh
            pending += fresh
        for block in blocks:
            if block not in reached:
                block.append_to(holder.regions[0])
    holder.erase()
