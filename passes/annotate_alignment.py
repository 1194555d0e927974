"""Writes on each vector access the alignment that can be proved for it."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import TRANSFERS, VECTOR_ACCESSES, Access, access_of
from lowerdeck.analysis.indexing.forms import power_of_two_in
from lowerdeck.analysis.indexing.report import alignment_losses
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.ir import build
from lowerdeck.ir.editing import replace_op
from lowerdeck.passes.tuning.kernel_pass import KernelPass


class AnnotateAlignment(KernelPass):
    """Gives vector loads and stores the alignment that survives their views and indices.

    Without it, an access is split into its elements. Where less is proved than the access could
    use, a remark names the op that lost the alignment and what would restore it.
    """

    name = "annotate-alignment"
    needs = (*VECTOR_ACCESSES, *TRANSFERS)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        analysis, widest = IndexAnalysis(kernel), self.target.max_access_bytes
        improved = []
        for op in ops:
            if op.name not in self.needs or (access := access_of(op, analysis)) is None:
                continue
            stated, useful = ir.attribute(op, "alignment", 1), power_of_two_in(access.bytes, widest)
            if stated >= useful:
                continue
            alignment = min(access.alignment, widest)
            if alignment > max(stated, access.element_bytes):
                improved.append((access, alignment))
            if alignment < useful:
                notes = [(loss.location, loss.remedy) for loss in alignment_losses(access, useful)]
                message = f"this {access.bytes}-byte access is proved only {alignment}-byte aligned"
                ir.remark(op, message, notes)
        for access, alignment in improved:
            _annotate(access, alignment)


def _annotate(access: Access, alignment: int) -> None:
    op = access.op
    if op.name in VECTOR_ACCESSES:
        op.attributes["alignment"] = ir.to_attribute(alignment)
        return
    operands = list(op.operands)[: len(access.indices) + (1 if access.is_load else 2)]
    name = "vector.load" if access.is_load else "vector.store"
    with build.before(op):  # A transfer cannot state its alignment.
        types = [result.type for result in op.results]
        replace_op(op, build.op(name, operands, types, alignment=alignment).results)
    op.erase()
