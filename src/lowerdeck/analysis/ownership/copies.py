"""Which tensor operands bufferization will copy, by MLIR's own One-Shot analysis."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.errors import CompileError

_ANALYSIS = (
    "one-shot-bufferize{test-analysis-only bufferize-function-boundaries allow-unknown-ops"
    " allow-return-allocs-from-loops function-boundary-type-conversion=identity-layout-map}"
)

Copies = set[tuple[ir.Operation, int]]


def find_copies(root: ir.Operation) -> Copies | None:
    """Each such op with the number of its operand, or None if MLIR cannot bufferize `root`."""
    ops = ir.walk(root)
    if not any(ir.is_tensor(result.type) for op in ops for result in op.results):
        return set()
    scratch = ir.Module.create(root.location)
    clone = root.clone(ir.InsertionPoint(scratch.body)).operation
    try:
        ir.run_native(clone if root.name == "builtin.module" else scratch.operation, _ANALYSIS)
    except CompileError:
        return None
    annotated = ir.walk(ir.ops_in(scratch.body)[0])
    return {
        (op, number)
        for op, twin in zip(ops, annotated, strict=True)
        for number, in_place in enumerate(ir.attribute(twin, "__inplace_operands_attr__", ()))
        if in_place == "false"
    }
