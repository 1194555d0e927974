"""MLIR's ownership-based deallocation, for a function whose owners are known only at run time."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import NEVER, any_of
from lowerdeck.analysis.ownership.model import Allocation, Owner
from lowerdeck.analysis.ownership.state import State
from lowerdeck.errors import CompileError
from lowerdeck.ir import build
from lowerdeck.ir.editing import replace_op
from lowerdeck.passes.deallocation.emission import address_of

_SIMPLIFICATION = "canonicalize,buffer-deallocation-simplification,canonicalize,cse"
_ALLOCATING = ("memref.alloc", "func.call")


def deallocate_at_run_time(state: State) -> bool:
    """Replaces the function's deallocs with MLIR's, or returns False having changed nothing."""
    function = state.function
    if not _follows_convention(state):
        return False
    symbols = ir.SymbolTable(function.parent)
    clone = function.clone(ir.InsertionPoint(function)).operation
    symbols.insert(clone)
    for dealloc in ir.find(clone, "memref.dealloc"):
        dealloc.erase()
    try:
        ir.run_native(clone, "ownership-based-buffer-deallocation")
    except CompileError:
        clone.erase()
        return False
    # MLIR returns a copy of what the function does not own. The callers expect the original.
    for copy in ir.find(clone, "bufferization.clone"):
        copy.result.replace_all_uses_with(copy.operands[0])
        copy.erase()
    ir.run_native(clone, _SIMPLIFICATION)
    for dealloc in ir.find(clone, "bufferization.dealloc"):
        _lower(dealloc)
    ir.run_native(clone, "canonicalize,cse")
    clone.attributes["sym_name"] = function.attributes["sym_name"]
    function.erase()
    return True


def _lower(dealloc: ir.Operation) -> None:
    """Compares addresses in line. MLIR's lowering hands them to a helper that hides the frees."""
    operands = list(dealloc.operands)
    count = (len(operands) - len(dealloc.results)) // 2
    memrefs, flags, retained = operands[:count], operands[count : 2 * count], operands[2 * count :]
    with build.before(dealloc):
        addresses = {memref: address_of(memref) for memref in (*memrefs, *retained)}
        true = build.constant(1, build.int_type(1))

        def is_among(memref: ir.Value, others: Iterable[tuple[ir.Value, ir.Value]]) -> ir.Value:
            found = build.constant(0, true.type)
            for other, counts in others:
                same = build.compare("eq", addresses[memref], addresses[other])
                found = build.arith("ori", found, build.arith("andi", same, counts))
            return found

        kept = [(memref, true) for memref in retained]
        listed = list(zip(memrefs, flags, strict=True))
        for index, (memref, flag) in enumerate(listed):
            is_due = build.arith("xori", is_among(memref, [*kept, *listed[:index]]), true)
            build.if_(build.arith("andi", flag, is_due), partial(_free, memref))
        replace_op(dealloc, [is_among(memref, listed) for memref in retained])
    dealloc.erase()


def _free(memref: ir.Value) -> None:
    build.op("memref.dealloc", [memref])


def _follows_convention(state: State) -> bool:
    """MLIR takes each argument for borrowed and each result for new, and frees on the host."""
    function = state.function
    results_are_new = all(
        allocation.site == call
        for call in ir.find(function, "func.call")
        for result in call.results
        for allocation in state.reference(result).targets
    )
    return (
        function.name == "func.func"
        and not state.misuses
        and not ir.find(function, "gpu.launch")
        and results_are_new
        and all(map(_is_conventional, state.allocations))
    )


def _is_conventional(allocation: Allocation) -> bool:
    if allocation.stored is not NEVER or allocation.doubt or allocation.on_device:
        return False
    allocates = allocation.site.name in _ALLOCATING
    if allocation.owner is not Owner.FUNCTION:
        return not allocates and allocation.freed is NEVER
    return (
        allocates
        and allocation.is_memref
        and all(free.op.name == "memref.dealloc" for free in allocation.frees)
        and allocation.freed is any_of(free.paths for free in allocation.frees)  # Not by a callee.
    )
