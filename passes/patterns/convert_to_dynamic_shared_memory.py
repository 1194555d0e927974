"""Puts each kernel's workgroup buffers in one dynamic pool, and has each launch ask for it.

A pattern plans a whole kernel at once and does what it needs of callees and callers itself, so the
result depends neither on the driver nor on the order of the module.
"""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.attributions import workgroup_attributions
from lowerdeck.analysis.control_flow import lookup
from lowerdeck.analysis.kernel_spec import SHARED_BYTES
from lowerdeck.analysis.shared_memory import is_declaration, plan_shared_memory
from lowerdeck.passes.shared_memory import callees, pool
from lowerdeck.passes.shared_memory.double_buffering import double_buffer
from lowerdeck.passes.shared_memory.launches import planned_bytes, reserve
from lowerdeck.passes.shared_memory.limit import check_limit
from lowerdeck.targets import Target


def populate_convert_to_dynamic_shared_memory_patterns(
    patterns: ir.PatternSet, target: Target | None = None, within: ir.Operation | None = None
) -> None:
    """Rewrites functions, `gpu.launch`es and `gpu.launch_func`s.

    With a `target`, a kernel that needs more memory than the chip has is an error. With `within`,
    only the kernels at or under that op are converted, and their launches wherever they are.
    """
    conversion = _Conversion(target, within)
    for function in ir.FUNCTIONS:
        ir.add_pattern(patterns, function, conversion.convert_function)
    ir.add_pattern(patterns, "gpu.launch", conversion.convert_launch)
    ir.add_pattern(patterns, "gpu.launch_func", conversion.update_launch_func)


@dataclass(frozen=True)
class _Conversion:
    target: Target | None
    within: ir.Operation | None

    def convert_function(self, function: ir.Operation, rewriter: ir.Rewriter) -> bool:
        added = self._pool_buffers(function, rewriter)
        if added:
            function.attributes[SHARED_BYTES] = ir.to_attribute(planned_bytes(function) + added)
        return added is not None

    def convert_launch(self, launch: ir.Operation, rewriter: ir.Rewriter) -> bool:
        added = self._pool_buffers(launch, rewriter)
        if added:
            reserve(launch, planned_bytes(launch) + added, self.target, rewriter)
        return added is not None

    def update_launch_func(self, launch: ir.Operation, rewriter: ir.Rewriter) -> bool:
        kernel = lookup(launch, "kernel")
        if kernel is None or kernel.name not in ir.FUNCTIONS:
            return False
        converted = self.convert_function(kernel, rewriter)
        return reserve(launch, planned_bytes(kernel), self.target, rewriter) or converted

    def _pool_buffers(self, kernel: ir.Operation, rewriter: ir.Rewriter) -> int | None:
        """Returns the bytes added to the pool of `kernel`, or None if it has nothing to convert.

        The pool of an earlier run counts as the user's dynamic memory: new buffers go before it.
        """
        if not (self._is_selected(kernel) and _gather_buffers(kernel, rewriter)):
            return None
        allocations = filter(is_declaration, ir.find(kernel, *ALLOCATIONS))
        for replaced in double_buffer(kernel, allocations):
            rewriter.erase_op(replaced)

        plan = plan_shared_memory(kernel)
        if self.target is not None:
            check_limit(kernel, plan, planned_bytes(kernel), self.target)
        if plan.alignment > pool.DEFAULT_ALIGNMENT:
            kernel.attributes[pool.SHARED_ALIGNMENT] = ir.to_attribute(plan.alignment)
        if not (plan.placements or plan.unread) and all(map(pool.is_pool, plan.dynamic)):
            return None
        pool.move_buffers_to_pool(kernel, plan, rewriter)
        return plan.size

    def _is_selected(self, op: ir.Operation | None) -> bool:
        if self.within is None:
            return True
        return op is not None and (op == self.within or self._is_selected(op.parent))


def _gather_buffers(kernel: ir.Operation, rewriter: ir.Rewriter) -> bool:
    """Inlines until `kernel` can be planned alone. Returns whether it has any workgroup memory."""
    if kernel.name == "llvm.func" and not ir.is_kernel(kernel):
        return False  # Its callers are not followed, so it keeps its static memory.
    ops = ir.walk(kernel)
    names = {op.name for op in ops[1:]}
    if "gpu.launch" in names or "gpu.launch_func" in names:
        return False  # It is host code.
    calls = [op for op in ops if op.name == "func.call"] if "func.call" in names else []
    declares = bool(workgroup_attributions(kernel)) or any(map(is_declaration, ops))
    if not (callees.inline_callees(kernel, calls, rewriter) or declares):
        return False
    if kernel.name == "func.func":
        callees.inline_into_callers(kernel, rewriter)
    return True
