"""Starts loads early."""

from __future__ import annotations

from dataclasses import dataclass, field

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import Access, access_of
from lowerdeck.analysis.indexing.ordering import Effects, Fence, Ordering, Touch, is_pure
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.analysis.kernel_spec import SCHEDULED
from lowerdeck.ir.editing import hoist_before
from lowerdeck.passes.base import option
from lowerdeck.passes.tuning.kernel_pass import KernelPass, blocks_in

_REGISTER_BYTES = 4
_MAX_PASSED = 64


@dataclass(frozen=True)
class HoistLoads(KernelPass):
    """Moves loads of global memory above the uses of earlier ones, and above unrelated writes.

    A thread that waits for one load before it starts the next leaves memory idle. Loads stay in
    their block, and pass an atomic only if nothing in the kernel writes their array.
    """

    name = "hoist-loads"
    needs = ("memref.load", "vector.load")

    max_registers: int = option(64, "The most registers that one batch of loads may fill.")

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        if SCHEDULED not in kernel.attributes:
            analysis = IndexAnalysis(kernel)
            ordering = Ordering(analysis)
            for block in blocks_in(kernel, ops):
                self._hoist_in(block, analysis, ordering)

    def _hoist_in(self, block: ir.Block, analysis: IndexAnalysis, ordering: Ordering) -> None:
        batch = _Batch()
        for op in ir.ops_in(block)[:-1]:
            if is_pure(op):
                if batch.anchor is None and not batch.values.isdisjoint(op.operands):
                    batch.anchor = op
                continue
            access = access_of(op, analysis)
            if access is None or len(batch.passed.touches) > _MAX_PASSED:
                batch = _Batch()
            elif not access.is_load:
                batch.pass_over(access)
            elif not access.in_workgroup_memory:
                needed = -(-access.bytes // _REGISTER_BYTES)
                if batch.registers + needed > self.max_registers:
                    batch = _Batch()
                batch.add(access, needed, ordering)


@dataclass
class _Batch:
    values: set[ir.Value] = field(default_factory=set)
    registers: int = 0
    anchor: ir.Operation | None = None
    """The first op that waits for the batch, or that writes. Later loads go before it."""
    passed: Effects = field(default_factory=Effects)

    def pass_over(self, write: Access) -> None:
        self.anchor = write.op if self.anchor is None else self.anchor
        self.passed.touches.append(Touch.of(write))
        if write.is_atomic:
            self.passed.fence = Fence.SYNCHRONISES

    def add(self, load: Access, registers: int, ordering: Ordering) -> None:
        self.values.add(load.value)
        self.registers += registers
        if self.anchor is None:
            return
        if not ordering.can_pass(Touch.of(load), self.passed):
            ir.remark(load.op, "the load starts no earlier: a write before it may change its value")
        elif hoist_before(load.op.operands, self.anchor, is_pure):
            load.op.move_before(self.anchor)
