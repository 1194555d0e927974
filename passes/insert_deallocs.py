from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.ownership import analyze_ownership
from lowerdeck.analysis.ownership.placement import plan_deallocs
from lowerdeck.ir import bindings
from lowerdeck.passes.base import Pass
from lowerdeck.passes.deallocation.emission import emit_deallocs
from lowerdeck.passes.deallocation.run_time import deallocate_at_run_time


class InsertDeallocs(Pass):
    """Free each leaked memref and tensor after the last use of any alias.

    It adds `memref.dealloc`, `gpu.dealloc` and `bufferization.dealloc_tensor` on exactly the paths
    that leak, if need be under a test of a flag, a loop counter or an address. Where no such test
    tells the owner of a memref, MLIR's ownership-based deallocation takes over the function. Where
    ownership cannot be decided, the pass warns and leaves that allocation as it is.
    """

    name = "insert-deallocs"

    def run(self, module: ir.Operation) -> None:
        _mend(module)
        bindings.drop_unreachable_handles()


def _mend(module: ir.Operation) -> None:
    for function in analyze_ownership(module):
        plan = plan_deallocs(function)
        # MLIR's deallocation replaces the function, which a pass nested on it may not do.
        may_use_flags = plan.needs_flags and function.function != module
        if may_use_flags and function.state and deallocate_at_run_time(function.state):
            continue
        emit_deallocs(plan.deallocs)
        for found in plan.undecided:
            ir.warning(found.op, f"{found.message}; it is left as it is", found.notes)
