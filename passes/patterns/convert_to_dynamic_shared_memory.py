"""Puts each kernel's workgroup buffers in one dynamic pool, and has each launch ask for it.

A pattern plans a whole kernel at once and does what it needs of callees and callers itself, so the
result depends neither on the driver nor on the order of the module.
"""

from __future__ import annotations

from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.attributions import workgroup_attributions
from lowerdeck.analysis.control_flow import lookup
from lowerdeck.analysis.kernel_spec import SHARED_BYTES
from lowerdeck.analysis.shared_memory import is_declaration, plan_shared_memory
from lowerdeck.passes.shared_memory import callees, launches, pool
from lowerdeck.passes.shared_memory.double_buffering import double_buffer
from lowerdeck.passes.shared_memory.limit import check_limit
from lowerdeck.targets import Target


def populate_convert_to_dynamic_shared_memory_patterns(
    patterns: ir.PatternSet, target: Target | None = None
) -> None:
    """Rewrites functions, `gpu.launch`es and `gpu.launch_func`s.

    With a `target`, a kernel that needs more memory than the chip has is an error.
    """
    for function in ir.FUNCTIONS:
        ir.add_pattern(patterns, function, partial(_convert_function, target))
    ir.add_pattern(patterns, "gpu.launch", partial(_convert_launch, target))
    ir.add_pattern(patterns, "gpu.launch_func", partial(_update_launch_func, target))


def _convert_function(target: Target | None, function: ir.Operation, rewriter: ir.Rewriter) -> bool:
    added = _pool_buffers(function, target, rewriter)
    if added:
        planned = launches.planned_bytes(function) + added
        function.attributes[SHARED_BYTES] = ir.to_attribute(planned)
    return added is not None


def _convert_launch(target: Target | None, launch: ir.Operation, rewriter: ir.Rewriter) -> bool:
    added = _pool_buffers(launch, target, rewriter)
    if added:
        launches.reserve(launch, launches.planned_bytes(launch) + added, target, rewriter)
    return added is not None


def _update_launch_func(target: Target | None, launch: ir.Operation, rewriter: ir.Rewriter) -> bool:
    kernel = lookup(launch, "kernel")
    if kernel is None or kernel.name not in ir.FUNCTIONS:
        return False
    converted = _convert_function(target, kernel, rewriter)
    return launches.reserve(launch, launches.planned_bytes(kernel), target, rewriter) or converted


def _pool_buffers(kernel: ir.Operation, target: Target | None, rewriter: ir.Rewriter) -> int | None:
    """Returns the bytes added to the pool of `kernel`, or None if it has nothing to convert.

    The pool of an earlier run counts as the user's dynamic memory: new buffers go before it.
    """
    if not _gather_buffers(kernel, rewriter):
        return None
    for replaced in double_buffer(kernel, filter(is_declaration, ir.find(kernel, *ALLOCATIONS))):
        rewriter.erase_op(replaced)
    plan = plan_shared_memory(kernel)
    if target is not None:
        check_limit(kernel, plan, launches.planned_bytes(kernel), target)
    if plan.alignment > pool.DEFAULT_ALIGNMENT:
        kernel.attributes[pool.SHARED_ALIGNMENT] = ir.to_attribute(plan.alignment)
    if not (plan.placements or plan.unread) and all(map(pool.is_pool, plan.dynamic)):
        return None
    pool.move_buffers_to_pool(kernel, plan, rewriter)
    return plan.size


def _gather_buffers(kernel: ir.Operation, rewriter: ir.Rewriter) -> bool:
    """Inlines until `kernel` can be planned alone. Returns whether it has any workgroup memory."""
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
