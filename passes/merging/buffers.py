"""Gives each of the merged blocks its own copy of a workgroup buffer, where they need one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import SCALAR_ACCESSES
from lowerdeck.analysis.shared_memory import Buffer
from lowerdeck.ir import build
from lowerdeck.passes.merging.lanes import Groups


@dataclass(frozen=True)
class Copies:
    """One buffer that holds a copy of the author's for each group of lanes."""

    memref: ir.Value
    groups: Groups
    rows: int | None
    """The rows of each copy, where they follow each other. None where their elements alternate."""

    @classmethod
    def allocate(cls, buffer: Buffer, groups: Groups) -> Copies:
        type_, shape = buffer.type, list(buffer.type.shape) or [1]
        users = {user.name for value in buffer.values for user in ir.users(value)}
        # With alternating elements, one vector access serves all the lanes.
        alternate = users <= {*SCALAR_ACCESSES, "memref.dealloc"}
        rows = None if alternate else shape[0]
        shape[-1 if alternate else 0] *= len(groups)
        grown = ir.MemRefType.get(shape, type_.element_type, memory_space=type_.memory_space)
        with buffer.location:
            return cls(build.value("memref.alloc", [], grown, segments=[0, 0]), groups, rows)

    def copy_of(self, lane: int) -> int:
        return next(number for number, group in enumerate(self.groups) if lane in group)

    def indices(self, original: Sequence[ir.Value], copy: int) -> list[ir.Value]:
        if not original:
            return [build.constant(copy)]
        if self.rows is not None:
            return [build.arith("addi", original[0], copy * self.rows), *original[1:]]
        start = build.arith("muli", original[-1], len(self.groups))
        return [*original[:-1], build.arith("addi", start, copy)]
