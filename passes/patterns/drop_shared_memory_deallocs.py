"""Removes deallocs of workgroup memory, which a block holds until it ends."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins


def populate_drop_shared_memory_deallocs_patterns(patterns: ir.PatternSet) -> None:
    """Erases each `memref.dealloc` of workgroup memory, which would become a call of `free`."""
    ir.add_pattern(patterns, "memref.dealloc", _drop_dealloc)


def _drop_dealloc(dealloc: ir.Operation, rewriter: ir.Rewriter) -> bool:
    memref = dealloc.operands[0]
    if not (ir.is_workgroup_memory(memref.type) or _is_cast_from_workgroup_memory(memref)):
        return False
    rewriter.erase_op(dealloc)
    return True


def _is_cast_from_workgroup_memory(memref: ir.Value) -> bool:
    return all(ir.is_workgroup_memory(origin.type) for origin in origins(memref))
