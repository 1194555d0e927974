"""Removes the workgroup globals that the pool has replaced."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.control_flow import symbol_table
from lowerdeck.analysis.shared_memory.buffers import SYMBOL_ATTRIBUTES


def erase_unused_workgroup_globals(module: ir.Operation) -> None:
    if module.name not in ("builtin.module", "gpu.module"):
        return
    unused = {}
    for op in ir.ops_in(ir.body(module)):
        erase_unused_workgroup_globals(op)
        if is_workgroup_global(op):
            unused[ir.symbol_name(op)] = op
    for reference in ir.find(module, *SYMBOL_ATTRIBUTES) if unused else ():
        if symbol_table(reference) == module:
            unused.pop(ir.attribute(reference, SYMBOL_ATTRIBUTES[reference.name]), None)
    for op in unused.values():
        op.erase()


def is_workgroup_global(op: ir.Operation) -> bool:
    if op.name == "llvm.mlir.global":
        return bool(ir.attribute(op, "addr_space") == 3)
    return op.name == "memref.global" and ir.is_workgroup_memory(ir.attribute(op, "type"))
