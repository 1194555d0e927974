"""Inlines one chosen call, where MLIR's `inline` pass would decide for the whole module."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build


def inline_body(call: ir.Operation, function: ir.Operation) -> list[ir.Value]:
    """Copies the body of a `func.func` before `call`, and returns what stands for its results."""
    with build.before(call):
        scope = build.op("scf.execute_region", [], [item.type for item in call.results], regions=1)
        copy = function.clone().operation
    for block in list(copy.regions[0].blocks):
        block.append_to(scope.regions[0])
        if (end := ir.terminator(block)).name == "func.return":
            with build.before(end):
                build.op("scf.yield", list(end.operands))
            end.erase()
    copy.erase()

    entry = ir.body(scope)
    for operand in call.operands:
        entry.arguments[0].replace_all_uses_with(operand)
        entry.erase_argument(0)
    if len(scope.regions[0].blocks) > 1:
        return list(scope.results)

    *ops, end = ir.ops_in(entry)
    results = list(end.operands)
    for op in ops:
        op.move_before(scope)
    scope.erase()
    return results
