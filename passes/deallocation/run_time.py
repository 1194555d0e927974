"""MLIR's ownership-based deallocation, for a function whose owners are known only at run time."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import NEVER
from lowerdeck.analysis.ownership.model import Allocation, Owner, is_tensor
from lowerdeck.analysis.ownership.state import State
from lowerdeck.errors import CompileError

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
    clone.attributes["sym_name"] = function.attributes["sym_name"]
    function.erase()
    return True


def lower_conditional_deallocs(module: ir.Operation) -> None:
    """Leaves plain `memref.dealloc`s, which every host pipeline takes."""
    ir.run_native(module, "bufferization-lower-deallocations")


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
        and not any(map(is_tensor, allocation.site.results.types))
        and all(free.op.name == "memref.dealloc" for free in allocation.frees)
    )
