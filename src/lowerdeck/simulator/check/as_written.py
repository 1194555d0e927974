"""The lowering under which every fault of the source is still there, in the source's own terms.

Even `-O0` removes unused loads and buffers, and lets buffers share bytes behind new barriers, which
may hide a race. It also forgets the dimensions of a memref.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, fields, replace

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.analysis.shared_memory.buffers import find_buffers
from lowerdeck.analysis.shared_memory.hand_over import hand_over_barriers
from lowerdeck.analysis.shared_memory.lifetimes import Timeline
from lowerdeck.ir import build, llvm
from lowerdeck.passes.base import Pass
from lowerdeck.passes.convert_to_dynamic_shared_memory import ConvertToDynamicSharedMemory
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline
from lowerdeck.simulator.instructions.pointers import CHECK_INDEX, KEEP
from lowerdeck.targets import Target, get_target

_INDEXED = ("memref.load", "memref.store", "memref.atomic_rmw", "memref.generic_atomic_rmw")
_LLVM_TYPE = re.compile(r"(vector<\d+x)?(i\d+|b?f16|f32|f64)>?")
_WORKGROUP_BYTES = 1 << 26
"""Buffers that are kept apart may need more than any chip has."""


@dataclass(frozen=True)
class AsWritten(LoweringOptions):
    """For the simulator alone: no GPU can run what it builds."""

    @classmethod
    def of(cls, lowering: LoweringOptions) -> AsWritten:
        shared = {item.name: getattr(lowering, item.name) for item in fields(LoweringOptions)}
        return replace(cls(**shared), opt_level=0)

    def __post_init__(self) -> None:
        """The lowering that it is made of has checked the options."""

    @property
    def target(self) -> Target:
        return replace(get_target(self.chip), max_shared_bytes=_WORKGROUP_BYTES)

    def stage(self, name: str) -> Pipeline:
        pooling = Pipeline.of(_KeepBuffersApart(), ConvertToDynamicSharedMemory())
        steps = [
            pooling if step.name == ConvertToDynamicSharedMemory.name else Pipeline((step,))
            for step in super().stage(name)
        ]
        added = (_CheckIndices(), _KeepLoadsAndBarriers()) if name == "optimize" else ()
        return Pipeline.of(*steps, *added)


@dataclass(frozen=True)
class _KeepBuffersApart(Pass):
    """Takes the address of each workgroup buffer, so that it gets bytes of its own for good."""

    name = "keep-buffers-apart"

    def run(self, module: ir.Operation) -> None:
        for kernel in ir.kernels(module):
            ops = ir.walk(kernel)
            if not (buffers := [each for each in find_buffers(kernel, ops) if each.size]):
                continue
            # An allocation in a loop still takes over its own bytes of the iteration before.
            timeline = Timeline(kernel, ops)
            spans = [(range(n, n + 1), timeline.lifetime(each)) for n, each in enumerate(buffers)]
            for op in hand_over_barriers(kernel, timeline, spans):
                with build.before(op):
                    build.barrier()
            # Locations lead back to the buffers, and the copies of an inlined access share one.
            for number, access in enumerate(a for each in buffers for a in each.uses.accesses):
                access.op.location = ir.Location.name(f"access {number}", access.op.location)
            for buffer in buffers:
                _take_address(buffer.values[0])


def _take_address(buffer: ir.Value) -> None:
    if ir.is_memref(buffer.type) and (users := ir.users(buffer)):
        with build.before(users[0]), ir.Location.unknown():
            build.value("memref.extract_aligned_pointer_as_index", [buffer], build.index_type())


@dataclass(frozen=True)
class _CheckIndices(Pass):
    """Has the simulator compare indices with their dimensions, where addresses would not tell."""

    name = "check-indices"

    def run(self, module: ir.Operation) -> None:
        for code in ir.gpu_modules(module):
            for op in ir.find(code, *_INDEXED):
                position = 1 if op.name in ("memref.store", "memref.atomic_rmw") else 0
                memref, *indices = list(op.operands)[position:]
                if _has_inner_bounds(memref):
                    with build.before(op):
                        for axis, index in enumerate(indices):
                            _check_index(index, memref, axis)


def _has_inner_bounds(memref: ir.Value) -> bool:
    """A size of 0 names dynamic memory, and AMD's buffers define what lies outside them."""
    if 0 in memref.type.shape or "fat_raw_buffer" in str(memref.type.memory_space):
        return False
    source = ir.defining_op(memref)
    if source is not None and source.name == "memref.memory_space_cast":
        return _has_inner_bounds(source.operands[0])
    return bool(memref.type.rank > 1 or origins(memref) != {memref})


def _check_index(index: ir.Value, memref: ir.Value, axis: int) -> None:
    word, size = build.int_type(64), build.dim(memref, axis)
    operands = [build.cast("index_cast", value, word) for value in (index, size)]
    llvm.intrinsic(CHECK_INDEX, [*operands, llvm.constant(axis)], word)


@dataclass(frozen=True)
class _KeepLoadsAndBarriers(Pass):
    """Stops the conversion from dropping unused loads, and from merging two branches' barriers."""

    name = "keep-loads-and-barriers"

    def run(self, module: ir.Operation) -> None:
        for code in ir.gpu_modules(module):
            for number, op in enumerate(ir.find(code, "memref.load", "vector.load", "gpu.barrier")):
                if all(_LLVM_TYPE.fullmatch(str(result.type)) for result in op.results):
                    with build.before(op):
                        use = llvm.intrinsic(f"{KEEP}.{number}", op.results, build.int_type(1))
                    use.owner.move_after(op)
