"""Carries out a plan: each workgroup buffer of a kernel becomes a view of one dynamic pool."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.analysis import attributions
from lowerdeck.analysis.aliases import VIEWS
from lowerdeck.analysis.allocations import ALLOCATIONS, dynamic_sizes
from lowerdeck.analysis.memory_spaces import workgroup_space
from lowerdeck.analysis.shared_memory import Buffer, SharedMemoryPlan
from lowerdeck.ir import build, memrefs

DEFAULT_ALIGNMENT = 16
"""What the conversions to LLVM give the pool, unasked."""

SHARED_ALIGNMENT = "lowerdeck.shared_alignment"
"""On a kernel whose pool needs more than the default."""

POOL_SYMBOL = "__dynamic_shared_memory__"
"""The pool's name once it is a global. It must be this one, which IREE's conversion uses."""


def is_pool(buffer: Buffer) -> bool:
    return buffer.name in ("gpu.dynamic_shared_memory", f"@{POOL_SYMBOL}")


def move_buffers_to_pool(
    kernel: ir.Operation, plan: SharedMemoryPlan, rewriter: ir.Rewriter
) -> None:
    for op in plan.barriers:
        with build.before(op):
            build.barrier()
    _erase_needless_accesses(plan, rewriter)

    with build.at_start(kernel):
        pool = _create_pool(plan.alignment)
        dynamic = _user_part(pool, plan.size) if plan.dynamic else pool
    # Whatever still uses an unread buffer only passes it on, or asks for its shape.
    homes = [(placed.buffer, pool, placed.offset) for placed in plan.placements]
    homes += ((buffer, pool, 0) for buffer in plan.unread)
    homes += ((buffer, dynamic, 0) for buffer in plan.dynamic)
    for buffer, memory, offset in reversed(homes):
        for value in buffer.values:
            _replace(value, memory, offset, rewriter)
    _erase_workgroup_attributions(kernel)
    if not ir.users(pool):
        rewriter.erase_op(pool.owner.operation)


def _erase_needless_accesses(plan: SharedMemoryPlan, rewriter: ir.Rewriter) -> None:
    """Erases the writes that nothing reads, and the deallocs, which cannot free a view."""
    needless = {access.op for buffer in plan.unread for access in buffer.uses.accesses}
    for placed in plan.placements:
        accesses = placed.buffer.uses.accesses
        needless.update(access.op for access in accesses if access.op.name == "memref.dealloc")
    for op in needless:
        rewriter.erase_op(op)

    aliases = {alias: None for buffer in plan.unread for alias in buffer.uses.aliases}
    views = [op for op in map(ir.defining_op, aliases) if op is not None and op.name in VIEWS]
    for view in reversed(views):
        if not any(map(ir.users, view.results)):
            rewriter.erase_op(view)


def _create_pool(alignment: int) -> ir.Value:
    dynamic = ir.ShapedType.get_dynamic_size()
    type_ = ir.MemRefType.get([dynamic], build.int_type(8), None, workgroup_space())
    pool = build.value("gpu.dynamic_shared_memory", [], type_)
    if alignment <= DEFAULT_ALIGNMENT:
        return pool
    stated = ir.IntegerAttr.get(build.int_type(32), alignment)
    return build.value("memref.assume_alignment", [pool], type_, alignment=stated)


def _user_part(pool: ir.Value, planned_bytes: int) -> ir.Value:
    if planned_bytes == 0:
        return pool
    size = build.arith("subi", build.dim(pool, 0), planned_bytes)
    return memrefs.view_bytes(pool, planned_bytes, pool.type, [size])


def _replace(value: ir.Value, memory: ir.Value, offset: int, rewriter: ir.Rewriter) -> None:
    op = ir.defining_op(value)
    if not ir.users(value):
        if op is not None:
            rewriter.erase_op(op)
    elif op is None:
        with ir.InsertionPoint.after(memory.owner), value.location:
            value.replace_all_uses_with(_view(memory, offset, value.type))
    elif op.name == "gpu.dynamic_shared_memory":
        rewriter.replace_op(op, [memory])
    else:
        with build.before(op):
            sizes = dynamic_sizes(op) if op.name in ALLOCATIONS else []
            rewriter.replace_op(op, [_view(memory, offset, value.type, sizes)])


def _view(pool: ir.Value, offset: int, type_: ir.Type, sizes: Sequence[ir.Value] = ()) -> ir.Value:
    if ir.is_memref(type_):
        return memrefs.view_bytes(pool, offset, type_, sizes)
    base = build.value("memref.extract_aligned_pointer_as_index", [pool], build.index_type())
    address = build.cast("index_castui", build.arith("addi", base, offset), build.int_type(32))
    return build.value("llvm.inttoptr", [address], type_)


def _erase_workgroup_attributions(kernel: ir.Operation) -> None:
    if erased := attributions.workgroup_attributions(kernel):
        for argument in reversed(erased):
            ir.body(kernel).erase_argument(ir.BlockArgument(argument).arg_number)
        kernel.attributes[attributions.WORKGROUP_COUNT] = ir.to_attribute(0)
        if attributions.WORKGROUP_ATTRIBUTES in kernel.attributes:
            del kernel.attributes[attributions.WORKGROUP_ATTRIBUTES]
