"""Gives merged blocks their own copies of workgroup buffers, and lanes theirs of private ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lowerdeck import ir
from lowerdeck.analysis import attributions
from lowerdeck.analysis.indexing.accesses import SCALAR_ACCESSES
from lowerdeck.analysis.memory_spaces import element_alignment
from lowerdeck.analysis.shared_memory import Buffer
from lowerdeck.ir import build
from lowerdeck.passes.merging.lanes import Groups
from lowerdeck.passes.tuning.workgroup_buffers import allocate_like, users_of


@dataclass(frozen=True)
class Copies:
    """One buffer that holds a copy of the author's for each group of lanes."""

    memref: ir.Value
    groups: Groups
    rows: int | None
    """The rows of each copy, where they follow each other. None where their elements alternate."""

    @classmethod
    def allocate(cls, buffer: Buffer, groups: Groups) -> Copies:
        shape = list(buffer.type.shape) or [1]
        # With alternating elements, one vector access serves all the lanes.
        alternate = all(user.name in SCALAR_ACCESSES for user in users_of(buffer))
        rows = None if alternate else shape[0]
        shape[-1 if alternate else 0] *= len(groups)
        return cls(allocate_like(buffer, shape), groups, rows)

    def renewed(self) -> Copies:
        """Allocated again at the insertion point: in a loop, each iteration has a new buffer."""
        return replace(self, memref=self.memref.owner.operation.clone().operation.result)

    def copy_of(self, lane: int) -> int:
        return next(number for number, group in enumerate(self.groups) if lane in group)

    def indices(self, original: Sequence[ir.Value], copy: int) -> list[ir.Value]:
        if not original:
            return [build.constant(copy)]
        if self.rows is not None:
            return [build.arith("addi", original[0], copy * self.rows), *original[1:]]
        start = build.arith("muli", original[-1], len(self.groups))
        return [*original[:-1], build.arith("addi", start, copy)]


def private_copies(buffer: ir.Value, kernel: ir.Operation, lanes: int) -> list[ir.Value]:
    if (allocation := ir.defining_op(buffer)) is not None:
        alignment = ir.attribute(allocation, "alignment", 1)
    else:
        position = attributions.private_attributions(kernel).index(buffer)
        alignment = attributions.stated_alignment(kernel, attributions.PRIVATE_ATTRIBUTES, position)
    alignment = max(alignment, element_alignment(buffer.type.element_type))
    with buffer.location:
        return [
            build.value("memref.alloca", [], buffer.type, segments=[0, 0], alignment=alignment)
            for _ in range(lanes)
        ]
