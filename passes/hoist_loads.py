"""Starts loads early."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import access_of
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
    """Moves loads of global memory above the stores and atomics that cannot affect them.

    A thread that waits for one load before it starts the next leaves memory idle. Loads stay in
    their block, and pass an atomic only if nothing in the kernel writes their array.
    """

    name = "hoist-loads"
    needs = ("memref.store", "vector.store", "memref.atomic_rmw")

    max_registers: int = option(40, "The most registers that one batch of loads may fill.")

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        if SCHEDULED not in kernel.attributes:
            analysis = IndexAnalysis(kernel)
            ordering = Ordering(analysis)
            for block in blocks_in(kernel, ops):
                self._hoist_in(block, analysis, ordering)

    def _hoist_in(self, block: ir.Block, analysis: IndexAnalysis, ordering: Ordering) -> None:
        anchor, passed, registers = None, Effects(), 0
        for op in ir.ops_in(block)[:-1]:
            if is_pure(op):
                continue
            access = access_of(op, analysis)
            if access is None or len(passed.touches) > _MAX_PASSED:
                anchor, passed, registers = None, Effects(), 0
            elif not access.is_load:
                anchor = op if anchor is None else anchor
                passed.touches.append(Touch.of(access))
                passed.fence = Fence.SYNCHRONISES if access.is_atomic else passed.fence
            elif not access.in_workgroup_memory:
                needed = -(-access.bytes // _REGISTER_BYTES)
                registers += needed
                if anchor is None:
                    continue
                fits = registers <= self.max_registers and ordering.can_pass(
                    Touch.of(access), passed
                )
                if fits and hoist_before(op.operands, anchor, is_pure):
                    op.move_before(anchor)
                elif registers > self.max_registers:
                    anchor, passed, registers = None, Effects(), needed
