"""What a kernel does that bears on merging its threads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis import attributions, control_flow
from lowerdeck.analysis.aliases import READS, WRITES
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.indexing.accesses import (
    ATOMICS,
    SCALAR_ACCESSES,
    VECTOR_ACCESSES,
    Access,
    access_of,
)
from lowerdeck.analysis.indexing.ordering import (
    BLOCK_COLLECTIVES,
    SUBGROUP_COLLECTIVES,
    is_pure,
)
from lowerdeck.analysis.indexing.values import LANE_QUERIES, IndexAnalysis
from lowerdeck.analysis.kernel_spec import SCHEDULED
from lowerdeck.analysis.lane_variance import (
    STRUCTURED,
    THREAD_AXES,
    Axes,
    LaneVariance,
    block_axis,
    thread_axis,
)
from lowerdeck.analysis.memory_spaces import has_identity_layout
from lowerdeck.analysis.shared_memory import Buffer
from lowerdeck.ir.editing import attributes_of
from lowerdeck.passes.merging.plan import ONES, MergePlan, dim3
from lowerdeck.passes.tuning.loops import has_small_bounds
from lowerdeck.passes.tuning.workgroup_buffers import fixed_buffers, is_dense, users_of
from lowerdeck.runtime.spec import Dim3, Precondition

ONCE_PER_LANE = frozenset((*ATOMICS, *SUBGROUP_COLLECTIVES, "gpu.printf"))
"""Two lanes with the same operands must still both run these."""

_UNDERSTOOD = ONCE_PER_LANE | READS | WRITES | {
    *STRUCTURED, *BLOCK_COLLECTIVES, "scf.yield", "scf.condition", "gpu.return", "cf.assert",
    "memref.atomic_yield", "memref.dealloc",
}  # fmt: skip
_MAX_LANES = 256
_FIXES_THE_LAUNCH = re.compile(r"(nvvm|rocdl)\.|gpu\.known_|known_cluster_")
_OTHER_SUBGROUP_OPS = {*SUBGROUP_COLLECTIVES, *LANE_QUERIES} - {"gpu.shuffle"}
_REPLICABLE_USES = (*SCALAR_ACCESSES, *VECTOR_ACCESSES, "memref.atomic_rmw")
_PRIVATE_USES = (*SCALAR_ACCESSES, *VECTOR_ACCESSES, "memref.dealloc")


class Obstacle(NamedTuple):
    where: ir.Operation
    reason: str


class Survey:
    def __init__(self, kernel: ir.Operation, assumed: Iterable[Precondition] = ()) -> None:
        self.kernel = kernel
        self.ops = ir.walk(kernel)[1:]
        self.names = {op.name for op in self.ops}
        self.analysis = IndexAnalysis(kernel, assumed)

    @cached_property
    def _fixed_buffers(self) -> list[Buffer] | None:
        return fixed_buffers(self.kernel, self.ops)

    @property
    def buffers(self) -> list[Buffer]:
        return self._fixed_buffers or []

    @cached_property
    def private_buffers(self) -> list[ir.Value]:
        allocated = (op.result for op in self.ops if op.name in ALLOCATIONS)
        own = (buffer for buffer in allocated if not ir.is_workgroup_memory(buffer.type))
        return [*attributions.private_attributions(self.kernel), *own]

    @cached_property
    def variance(self) -> LaneVariance:
        return LaneVariance(self.ops, self.buffers, self.private_buffers)

    @cached_property
    def accesses(self) -> list[Access]:
        return [found for op in self.ops if (found := access_of(op, self.analysis)) is not None]

    @cached_property
    def global_accesses(self) -> list[Access]:
        private = set(self.private_buffers)
        return [a for a in self.accesses if not (a.in_workgroup_memory or a.memref in private)]

    @cached_property
    def loops(self) -> list[ir.Operation]:
        return [op for op in self.ops if op.name == "scf.for"]

    @property
    def sees_subgroups(self) -> bool:
        return not self.names.isdisjoint((*SUBGROUP_COLLECTIVES, *LANE_QUERIES))

    @property
    def cooperates(self) -> bool:
        """Whether it matters which threads are launched in one block."""
        synchronises = not self.names.isdisjoint(BLOCK_COLLECTIVES)
        return synchronises or self.sees_subgroups or bool(self.buffers)

    @property
    def block_multiple(self) -> Dim3:
        """What the block's sizes are known to be multiples of: the sizes, if they are known."""
        return dim3(self.analysis.launch.block_dim(axis).divisor for axis in range(3))

    @property
    def block(self) -> Dim3 | None:
        is_known = all(self.analysis.launch.block_dim(axis).known for axis in range(3))
        return self.block_multiple if is_known else None

    def merged_axes(self, plan: MergePlan) -> Axes:
        """Along which the lanes of `plan` differ. Threads merged across blocks differ in both."""
        within, axes = plan.block_divisor(self.block_multiple), 0
        for axis in range(3):
            axes |= thread_axis(axis) * (plan.threads[axis] > 1)
            axes |= block_axis(axis) * (plan.blocks[axis] > 1 or plan.threads[axis] > within[axis])
        return axes

    def obstacle(self, plan: MergePlan) -> Obstacle | None:
        """Why `plan` cannot be carried out."""
        found = self.unknown_ground()
        return found or next(self._obstacles(plan), None)

    def unknown_ground(self) -> Obstacle | None:
        """Why no plan can be carried out. Ask nothing else of a kernel that has such a reason."""
        kernel = self.kernel
        if SCHEDULED in kernel.attributes:
            return Obstacle(kernel, "it has been scheduled already")
        if len(kernel.regions[0].blocks) > 1:
            return Obstacle(kernel, "its control flow is not structured")
        if stated := next(filter(_FIXES_THE_LAUNCH.match, attributes_of(kernel)), None):
            return Obstacle(kernel, f"it has the attribute {stated}")
        for buffer in self.private_buffers:
            if not (buffer.type.has_static_shape and has_identity_layout(buffer.type)):
                return Obstacle(kernel, "a private buffer has a dynamic size or a layout")
            for user in ir.users(buffer):
                if user.name not in _PRIVATE_USES:
                    return Obstacle(user, f"{user.name} takes a private buffer")
        if self._fixed_buffers is None:
            return Obstacle(kernel, "one of its workgroup buffers has no fixed storage")
        for op in self.ops:
            if op.name in ALLOCATIONS:
                if ir.is_workgroup_memory(op.result.type) and ir.ancestor(op, "scf.if") is not None:
                    return Obstacle(op, "it allocates in a branch, which merging may duplicate")
            elif op.name not in _UNDERSTOOD and not is_pure(op):
                return Obstacle(op, f"{op.name} is not known to be safe to run in step")
            elif op.name in ATOMICS and (ir.users(op.result) or ir.ancestor(op, "scf.while")):
                return Obstacle(op, "threads may wait for each other through this atomic")
        return None

    def _obstacles(self, plan: MergePlan) -> Iterator[Obstacle]:
        block = self.block_multiple
        if plan.lanes > _MAX_LANES:
            yield Obstacle(self.kernel, f"the plan has more than {_MAX_LANES} lanes")
        if block[0] % plan.spacing:
            yield Obstacle(self.kernel, f"the block may not be a multiple of {plan.spacing} wide")
        if (self.cooperates or plan.blocks != ONES) and not plan.keeps_blocks_apart(block):
            yield Obstacle(self.kernel, "its blocks must stay whole, and the plan divides them")
        if self.sees_subgroups and plan.threads != ONES and not self._can_shuffle_lanes(plan):
            yield Obstacle(self.kernel, "it works with the lanes of its subgroups")
        axes = self.merged_axes(plan)
        for op in self.ops:
            if op.name in ("scf.for", "scf.while") and (reason := self._loop_obstacle(op, axes)):
                yield Obstacle(op, reason)
        if plan.blocks != ONES:
            yield from self._block_obstacles()

    def _can_shuffle_lanes(self, plan: MergePlan) -> bool:
        """Whether subgroups are used for shuffles alone, in which whole threads take part."""
        count = plan.threads[0]
        if plan != MergePlan(threads=(count, 1, 1)) or not self.names.isdisjoint(
            _OTHER_SUBGROUP_OPS
        ):
            return False
        for op in (op for op in self.ops if op.name == "gpu.shuffle"):
            width = ir.constant_int(op.operands[2]) or 0
            fits = width.bit_count() == 1 and width % count == self.block_multiple[0] % width == 0
            if not fits or self.variance.of(op.operands[1]) & THREAD_AXES:
                return False
        return True

    def _loop_obstacle(self, loop: ir.Operation, axes: Axes) -> str | None:
        if not self.variance.of(*control_flow.conditions(loop)) & axes:
            return None
        if loop.name == "scf.while":
            return "merged threads would leave this loop at different times"
        if self.variance.of(loop.operands[2]) & axes:
            return "merged threads would take different steps in this loop"
        if not has_small_bounds(loop, self.analysis):
            return "nothing bounds the length of this loop, which differs between merged threads"
        return None

    def _block_obstacles(self) -> Iterator[Obstacle]:
        for buffer in self.buffers:
            if buffer.size is None:
                yield Obstacle(self.kernel, "it uses dynamic shared memory")
            elif (user := _indirect_user(buffer)) is not None:
                yield Obstacle(user, "each merged block needs its own copy of this buffer")


def _indirect_user(buffer: Buffer) -> ir.Operation | None:
    """A user that keeps the buffer from growing to hold several blocks' copies."""
    unfit = (u for u in users_of(buffer) if not is_dense(buffer) or u.name not in _REPLICABLE_USES)
    return next(unfit, None)


def contains(ops: Sequence[ir.Operation], names: Iterable[str]) -> bool:
    """Whether one of `ops`, or an op inside one, has one of `names`."""
    wanted = frozenset(names)
    return any(inner.name in wanted for op in ops for inner in ir.walk(op))
