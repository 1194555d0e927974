"""Puts one chosen body where it is used. MLIR's `inline` would decide for the whole module."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.ir import build

_RETURNS = ("func.return", "llvm.return", "gpu.yield", "memref.atomic_yield")


def inline_body(call: ir.Operation, function: ir.Operation) -> list[ir.Value]:
    """Copies the body of `function` before `call`, and returns what stands for its results."""
    with build.before(call):
        return copy_body(function, list(call.operands), [result.type for result in call.results])


def copy_body(
    owner: ir.Operation, arguments: Sequence[ir.Value], result_types: Sequence[ir.Type]
) -> list[ir.Value]:
    """Builds a copy of `owner`'s region that works on `arguments`, and gives what it returns."""
    copy = owner.clone().operation
    if len(copy.regions[0].blocks) == 1 and ir.terminator(ir.body(copy)).name in _RETURNS:
        results = take_body(copy, arguments)
    else:
        _bind(copy, arguments)
        results = _move_blocks(copy.regions[0], result_types)
    copy.erase()
    return results


def _move_blocks(source: ir.Region, result_types: Sequence[ir.Type]) -> list[ir.Value]:
    """Branches need a region of their own inside structured control flow."""
    scope = build.op("scf.execute_region", [], result_types, regions=1)
    blocks = list(source.blocks)
    while len(blocks[0].arguments):
        blocks[0].erase_argument(0)
    for block in blocks:
        block.append_to(scope.regions[0])
    for block in scope.regions[0].blocks:
        if (end := ir.terminator(block)).name in _RETURNS:
            with build.before(end):
                build.op("scf.yield", list(end.operands))
            end.erase()
    return list(scope.results)


def take_body(owner: ir.Operation, arguments: Sequence[ir.Value]) -> list[ir.Value]:
    """Moves the one block of `owner` to the insertion point, and gives what it yields."""
    _bind(owner, arguments)
    *ops, end = ir.ops_in(ir.body(owner))
    for op in ops:
        ir.InsertionPoint.current.insert(op.detach_from_parent())
    return list(end.operands)


def _bind(owner: ir.Operation, arguments: Sequence[ir.Value]) -> None:
    for parameter, argument in zip(ir.body(owner).arguments, arguments, strict=True):
        parameter.replace_all_uses_with(argument)
