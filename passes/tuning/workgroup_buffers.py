"""The workgroup buffers of a kernel, for passes that reshape them."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import has_identity_layout
from lowerdeck.analysis.shared_memory.buffers import Buffer, find_buffers
from lowerdeck.errors import CompileError
from lowerdeck.ir import build


def fixed_buffers(kernel: ir.Operation, ops: Sequence[ir.Operation]) -> list[Buffer] | None:
    """None if one has no fixed storage as it stands. The memory stage mends or reports that."""
    try:
        return find_buffers(kernel, ops)
    except CompileError:
        return None


def is_dense(buffer: Buffer) -> bool:
    type_ = buffer.type
    is_static = isinstance(type_, ir.MemRefType) and type_.has_static_shape
    return bool(is_static and buffer.size and has_identity_layout(type_))


def users_of(buffer: Buffer) -> list[ir.Operation]:
    users = (user for value in buffer.values for user in ir.users(value))
    return [user for user in users if user.name != "memref.dealloc"]


def allocate_like(buffer: Buffer, shape: Sequence[int]) -> ir.Value:
    """A buffer to take the place of `buffer`, with another shape."""
    type_ = buffer.type
    reshaped = ir.MemRefType.get(list(shape), type_.element_type, memory_space=type_.memory_space)
    with buffer.location:
        return build.value(
            "memref.alloc", [], reshaped, segments=[0, 0], alignment=buffer.alignment
        )
