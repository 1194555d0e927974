"""Making pointers: globals, stack variables, casts and address arithmetic."""

from __future__ import annotations

import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.findings import Finding
from lowerdeck.simulator.memory import Region
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, Effect, define, family, rule
from lowerdeck.simulator.types import BUFFER_POINTER, Numeric, Struct
from lowerdeck.simulator.values import Array, Value, signed, spread

# Intrinsics that only the simulator has.
CHECK_INDEX = "llvm.lowerdeck.check.index"
"""Takes an index, a size and their dimension."""
KEEP = "llvm.lowerdeck.keep"
"""Followed by a number. It does nothing, but no pass knows that."""

_DYNAMIC_INDEX = -(2**31)

define("llvm.addrspacecast", lambda pointer: pointer)
define("llvm.intr.stacksave", lambda: pointer_to(0))


def pointer_to(address: int) -> Array:
    return np.array([address % 2**64], np.uint64)


@rule("llvm.mlir.addressof")
def _address_of(op: Op) -> Effect:
    name = op.string("global_name")

    def address_of(threads: Threads) -> Array:
        kernel = threads.batch.function
        in_workgroup = kernel.workgroup_layout.addresses.get(name)
        return pointer_to(in_workgroup or threads.batch.machine.global_address(kernel.module, name))

    return Effect(address_of)


@rule("llvm.alloca")
def _allocate_on_stack(op: Op) -> Effect:
    """Each thread has its own copy at the one address. Kernels can reach the host's stack."""
    stride = op.type("elem_type").stride

    def allocate(threads: Threads, count: Array) -> Array:
        batch, size = threads.batch, int(count.max()) * stride
        key = (op, threads.depth, size)
        if key not in batch.stack:
            memory = batch.machine.memory
            batch.stack[key] = (
                memory.add(
                    Region.with_copies("private memory", "private", 0, size, batch.lane_count)
                )
                if batch.target
                else memory.reserve(size, "a stack variable")
            )
        return pointer_to(batch.stack[key].base)

    return Effect(allocate)


@rule("llvm.getelementptr")
def _element_pointer(op: Op) -> Compute:
    constant = 0
    scaled: list[tuple[Numeric, np.uint64]] = []
    type_ = op.type("elem_type")
    for depth, index in enumerate(op.integers("rawConstantIndices")):
        if depth and isinstance(type_, Struct):
            constant, type_ = constant + type_.offsets[index], type_.fields[index]
            continue
        if depth and not isinstance(type_, Struct):
            type_ = type_.element
        if index == _DYNAMIC_INDEX:
            scaled.append((op.operand(len(scaled) + 1), np.uint64(type_.stride)))
        else:
            constant += index * type_.stride
    displacement = pointer_to(constant)

    def advance(address: Array, *indices: Array) -> Array:
        if constant:
            address = address + displacement
        for index, (index_type, stride) in zip(indices, scaled, strict=True):
            offset = signed(index, index_type).astype(np.int64, copy=False).view(np.uint64) * stride
            if address.ndim != offset.ndim:
                address, offset = address.reshape(len(address), -1), offset.reshape(len(offset), -1)
            address = address + offset
        return address

    def advance_in_buffer(pointer: tuple[Array, Array, Array], *indices: Array) -> Value:
        base, extent, offset = pointer
        return base, extent, advance(offset.astype(np.uint64), *indices).astype(np.uint32)

    return advance_in_buffer if op.result_type is BUFFER_POINTER else advance


def _check_index(threads: Threads, index: Array, size: Array, axis: Array) -> Array:
    if (outside := index >= size).any():
        row = int(outside.argmax())
        found, limit = (spread(value, len(threads)).view(np.int64)[row] for value in (index, size))
        action = f"uses the index {found} in dimension {axis[0]}, whose size is {limit}"
        threads.batch.machine.fault(Finding("out-of-bounds", threads.event(row, action)))
    return index


define(CHECK_INDEX, Effect(_check_index))


@family(rf"{KEEP}\.\d+")
@family(
    r"llvm\.intr\.(assume|prefetch|stackrestore|lifetime\.\w+|dbg\.\w+|experimental\.noalias.*)"
)
def _hint(_: Op) -> Compute:
    return lambda *_: None
