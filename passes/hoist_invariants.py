"""Moves invariant arithmetic out of loops."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.indexing.ordering import is_total
from lowerdeck.ir.editing import is_defined_inside
from lowerdeck.passes.tuning.kernel_pass import KernelPass


class HoistInvariants(KernelPass):
    """Moves the ops that do not depend on a loop, and are defined for any operands, before it.

    MLIR's `loop-invariant-code-motion` also moves remainders and alignment assumptions, which
    may be undefined where the loop would not have run.
    """

    name = "hoist-invariants"
    needs = ("scf.for", "scf.while")

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        for loop in (op for op in reversed(ops) if op.name in self.needs):
            for op in [op for region in loop.regions for op in ir.ops_in(region.blocks[0])[:-1]]:
                if is_total(op) and not any(is_defined_inside(item, loop) for item in op.operands):
                    op.move_before(loop)
