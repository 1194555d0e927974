"""Which ops an inactive lane may run too, so that they need no guard."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.indexing.forms import Form, power_of_two_in
from lowerdeck.analysis.indexing.ordering import Ordering, is_division, is_total
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.ir import build
from lowerdeck.passes.merging.lanes import Column, Mask, is_uniform

_WIDEST_RUN = 16


def is_harmless(op: ir.Operation, operands: Sequence[Column], mask: Mask) -> bool:
    """Whether `op` can neither trap nor touch memory, whatever an inactive lane gives it."""
    if op.name in ALLOCATIONS:  # Of workgroup memory, which is there in any case.
        return True
    return is_total(op) or (is_division(op) and mask.has_active_lane and is_uniform(operands[1]))


class Clamping:
    """Loads from an array that nobody writes, at the author's index or else at any that exists.

    Such a load needs no branch and is the same for all who want that element, so the lanes at an
    image's border share and combine their loads as those in the middle do.
    """

    def __init__(self, analysis: IndexAnalysis) -> None:
        self._analysis, self._ordering = analysis, Ordering(analysis)

    def applies(self, memref: ir.Value, indices: Sequence[Column]) -> bool:
        if memref not in self._analysis.launch.parameters or not self._ordering.is_constant(memref):
            return False
        has_elements = all(size.fits(1, 1 << 31) for size in self._analysis.layout(memref).sizes)
        values = {index for column in indices for index in column}
        return has_elements and all(_is_defined(self._analysis.form(index)) for index in values)

    def load(self, memref: ir.Value, indices: Sequence[Column], lane: int, mask: Mask) -> ir.Value:
        """An index that an active lane is sure to have is left as it is."""
        return build.load(memref, [
            column[lane] if mask.has_active_lane and is_uniform(column)
            else self._clamped(column[lane], memref, axis)
            for axis, column in enumerate(indices)
        ])  # fmt: skip

    def _clamped(self, index: ir.Value, memref: ir.Value, axis: int) -> ir.Value:
        """An aligned run of elements is inside or outside as a whole, and is moved as a whole."""
        form, size = self._analysis.form(index), self._analysis.layout(memref).sizes[axis]
        if form.fits(0, size.low - 1):
            return index
        is_last = axis == memref.type.rank - 1
        run = power_of_two_in(size.divisor, _WIDEST_RUN) if is_last else 1
        run = power_of_two_in(form.symbolic_divisor, run)
        place, word = form.constant % run, build.int_type(32)
        start = build.cast("index_castui", build.arith("subi", index, place), word)
        last = build.arith("subi", build.cast("index_castui", build.dim(memref, axis), word), run)
        inside = build.cast("index_castui", build.arith("minui", start, last), index.type)
        return build.arith("addi", inside, place)


def _is_defined(form: Form) -> bool:
    """Whether `form` comes from ids and arguments alone, and so is not poison in any lane."""
    return all(
        atom.kind != "opaque" and all(map(_is_defined, atom.operands)) for atom in form.atoms()
    )
