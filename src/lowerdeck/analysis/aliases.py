"""The buffer that a memref comes from, and all that is done to a buffer through its views.

Both directions follow views, casts, selects, loops, branches and calls. The cost is that of the
uses visited, not of the function. An op that is not listed here may do anything to a memref.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.control_flow import callee, flows_from, flows_to


class Effect(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    ATOMIC = auto()
    ASYNC = auto()
    """The access goes on after the op has returned."""
    ESCAPE = auto()
    """The address goes where it cannot be followed: it may be used at any later time."""
    FREE = auto()
    UNKNOWN = READ | WRITE | ESCAPE


class Access(NamedTuple):
    """`op` acts on a buffer through its operand `memref`. A call stands for all its callee does."""

    op: ir.Operation
    memref: ir.Value
    effect: Effect


@dataclass
class Uses:
    """What becomes of one buffer."""

    aliases: dict[ir.Value, None] = field(default_factory=dict)
    """The buffer and every value that may point into it, in callees too, as an ordered set."""
    accesses: list[Access] = field(default_factory=list)
    returned: set[int] = field(default_factory=set)
    """The results of the buffer's own function that may point into it."""

    @property
    def effect(self) -> Effect:
        combined = Effect.UNKNOWN if self.returned else Effect.NONE
        for effect in {access.effect for access in self.accesses}:
            combined |= effect
        return combined


VIEWS = frozenset({
    "memref.subview", "memref.view", "memref.cast", "memref.reinterpret_cast", "memref.reshape",
    "memref.memory_space_cast", "memref.expand_shape", "memref.collapse_shape", "memref.transpose",
    "memref.assume_alignment", "memref.extract_strided_metadata", "vector.type_cast",
    "amdgpu.fat_raw_buffer_cast",
})  # fmt: skip
"""Ops whose first result points into their first operand."""

READS = frozenset({
    "memref.load", "memref.prefetch", "affine.load", "affine.vector_load", "affine.prefetch",
    "vector.load", "vector.maskedload", "vector.expandload", "vector.gather",
    "vector.transfer_read", "gpu.subgroup_mma_load_matrix", "nvgpu.ldmatrix",
    "amdgpu.transpose_load", "amdgpu.raw_buffer_load",
})  # fmt: skip

WRITES = frozenset({
    "memref.store", "affine.store", "affine.vector_store", "vector.store", "vector.maskedstore",
    "vector.compressstore", "vector.scatter", "vector.transfer_write", "linalg.fill",
    "gpu.subgroup_mma_store_matrix", "amdgpu.raw_buffer_store", "nvgpu.warpgroup.mma.store",
})  # fmt: skip

_ATOMICS = ("memref.atomic_rmw", "memref.generic_atomic_rmw", "amdgpu.raw_buffer_atomic_")
_SHAPE_QUERIES = ("memref.dim", "memref.rank", "memref.distinct_objects")

_COPIES = {
    "memref.copy": (Effect.READ, Effect.WRITE),
    "linalg.copy": (Effect.READ, Effect.WRITE),
    "nvgpu.device_async_copy": (Effect.WRITE | Effect.ASYNC, Effect.READ | Effect.ASYNC),
    "amdgpu.gather_to_lds": (Effect.READ | Effect.ASYNC, Effect.WRITE | Effect.ASYNC),
}
"""The effect on the first operand, and on the other memref."""


def effect_of(op: ir.Operation, index: int) -> Effect:
    """What `op` itself does to the memory behind its memref operand `index`."""
    name = op.name
    if name in READS:
        return Effect.READ
    if name in WRITES:
        stores_the_memref = index == 0 and name in ("memref.store", "affine.store")
        return Effect.UNKNOWN if stores_the_memref else Effect.WRITE
    if name in VIEWS:
        return Effect.READ if index > 0 and name == "memref.reshape" else Effect.NONE
    if name in _COPIES:
        return _COPIES[name][min(index, 1)]
    if name.startswith(_ATOMICS):
        return Effect.READ | Effect.WRITE | Effect.ATOMIC
    if name == "memref.dealloc":
        return Effect.FREE
    if name.startswith("linalg."):
        segments = ir.attribute(op, "operandSegmentSizes", [0])
        return Effect.READ if index < segments[0] else Effect.READ | Effect.WRITE
    return Effect.NONE if name in _SHAPE_QUERIES or flows_to(op, index) else Effect.UNKNOWN


def origins(memref: ir.Value) -> set[ir.Value]:
    """The values that `memref` may be a view of, and that are themselves views of nothing.

    They are arguments, attributions, allocations, `get_global`s and results of unknown ops.
    """
    found, seen, pending = set(), {memref}, [memref]
    while pending:
        value = pending.pop()
        op = ir.defining_op(value)
        name = None if op is None else op.name
        if op is not None and name in VIEWS:
            sources = [op.operands[0]]
        elif op is not None and name == "memref.distinct_objects":
            sources = [op.operands[list(op.results).index(value)]]
        elif op is not None and name == "func.call":
            found.add(value)
            sources = [operand for operand in op.operands if ir.is_memref(operand.type)]
        elif not (sources := flows_from(value)):
            found.add(value)
        pending += (source for source in sources if source not in seen)
        seen.update(sources)
    return found


def storage(origin: ir.Value) -> Hashable:
    """A key that is equal for origins that name the same memory, as two `get_global`s may."""
    op = ir.defining_op(origin)
    if op is not None and op.name == "memref.get_global":
        return (op.name, ir.attribute(op, "name"))
    key: Hashable = op.name if op is not None and op.name == "gpu.dynamic_shared_memory" else origin
    return key


def trace(*buffers: ir.Value) -> Uses:
    """Every alias of, and access to, the memory that `buffers` point to."""
    return _trace(buffers, {})


def _trace(buffers: tuple[ir.Value, ...], parameters: dict[ir.Value, Uses | None]) -> Uses:
    """`parameters` keeps what callees do to theirs; None marks one that is still being traced."""
    uses = Uses(dict.fromkeys(buffers))
    pending = list(buffers)
    while pending:
        memref = pending.pop()
        for use in memref.uses:
            op, index = use.owner.operation, use.operand_number
            if op.name == "func.return":
                uses.returned.add(index)
                continue
            if op.name == "func.call":
                effect, derived = _trace_call(op, index, uses, parameters)
            else:
                effect, derived = effect_of(op, index), _derived(op, index)
            if effect:
                uses.accesses.append(Access(op, memref, effect))
            pending += (value for value in derived if value not in uses.aliases)
            uses.aliases.update(dict.fromkeys(derived))
    return uses


def _derived(op: ir.Operation, index: int) -> list[ir.Value]:
    if op.name in VIEWS:
        return [op.results[0]] if index == 0 else []
    return [op.results[index]] if op.name == "memref.distinct_objects" else flows_to(op, index)


def _trace_call(
    call: ir.Operation, index: int, uses: Uses, parameters: dict[ir.Value, Uses | None]
) -> tuple[Effect, list[ir.Value]]:
    """The effect of `call` on its operand `index`, and the results that may alias it."""
    inside = None
    if (function := callee(call)) is not None:
        parameter = ir.body(function).arguments[index]
        if parameter not in parameters:
            parameters[parameter] = None
            parameters[parameter] = _trace((parameter,), parameters)
        inside = parameters[parameter]
    if inside is None:
        return Effect.UNKNOWN, [result for result in call.results if ir.is_memref(result.type)]
    uses.aliases.update(inside.aliases)
    effect = Uses(accesses=inside.accesses).effect
    return effect, [call.results[position] for position in sorted(inside.returned)]
