"""Pads workgroup buffers against bank conflicts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from math import lcm
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis import bank_conflicts
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.bank_conflicts import BANK_BYTES
from lowerdeck.analysis.indexing.accesses import MEMREF_OPERAND, Access, access_of
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.analysis.kernel_spec import ENTRY, SCHEDULED, known_size
from lowerdeck.analysis.shared_memory import Buffer
from lowerdeck.ir import build
from lowerdeck.passes.tuning.kernel_pass import KernelPass
from lowerdeck.passes.tuning.workgroup_buffers import (
    allocate_like,
    fixed_buffers,
    is_dense,
    users_of,
)

_RESERVE = 1024
"""Bytes left for what later passes add, such as the partial sums of a block reduction."""


class _Padding(NamedTuple):
    """`extra` elements after every `row` elements."""

    row: int
    extra: int

    def moved(self, position: int) -> int:
        return position + position // self.row * self.extra


class PadSharedMemory(KernelPass):
    """Lengthens the rows of a workgroup buffer whose columns would fall into few banks.

    It tries each padding on the addresses of one subgroup, and keeps vector accesses aligned. A
    flat buffer of a specialised entry is padded after each run of elements that spans the banks.
    It declines where the buffer has views, and where the kernel might pass the memory limit.
    """

    name = "pad-shared-memory"
    needs = ("gpu.barrier",)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        buffers = [] if SCHEDULED in kernel.attributes else fixed_buffers(kernel, ops) or []
        analysis = IndexAnalysis(kernel)
        room = self.target.max_shared_bytes - _RESERVE
        room -= sum(room if b.size is None else b.size + b.alignment for b in buffers)
        chosen = []
        for buffer in buffers:
            accesses = _direct_accesses(buffer, analysis)
            if not accesses or (padding := self._best(buffer, accesses, kernel)) is None:
                continue
            if buffer.type.rank == 1 and ENTRY not in kernel.attributes:
                continue
            growth = (buffer.size or 0) // padding.row * padding.extra
            if growth > room:
                message = "this buffer has bank conflicts, but padding might pass the memory limit"
                ir.remark(buffer.location, message)
                continue
            room -= growth
            chosen.append((buffer, accesses, padding))
        for buffer, accesses, padding in chosen:
            _pad(kernel, buffer, accesses, padding)

    def _best(
        self, buffer: Buffer, accesses: list[Access], kernel: ir.Operation
    ) -> _Padding | None:
        """None unless some padding saves a fifth of the turns."""
        banks, size = self.target.shared_banks, accesses[0].element_bytes
        shape = buffer.type.shape
        # Without a known block, threads are taken to be as wide as the rows that they work on.
        block = known_size(kernel, "block") or (shape[-1] if len(shape) > 1 else banks, banks, 1)
        threads = bank_conflicts.first_threads(block, banks)
        start = accesses[0].analysis.layout(accesses[0].memref).start
        # Accesses a constant apart conflict alike, so one of them stands for all.
        alike: dict[object, Access] = {}
        counts = Counter(alike.setdefault((a.address.symbolic_part, a.bytes), a) for a in accesses)
        offsets = {access: access.address - start for access in counts}
        positions = {
            access: [bank_conflicts.sample(offset, thread) // size for thread in threads]
            for access, offset in offsets.items()
        }

        def cost(padding: _Padding) -> int:
            return sum(
                count
                * bank_conflicts.turns(
                    [padding.moved(p) * size for p in positions[a]], a.bytes, banks
                )
                for a, count in counts.items()
            )

        now = cost(_Padding(1, 0))
        if now <= sum(n * -(-a.bytes // BANK_BYTES) for a, n in counts.items()):
            return None
        best = min(_candidates(shape, accesses, banks), key=cost, default=None)
        return best if best is not None and 5 * cost(best) <= 4 * now else None


def _direct_accesses(buffer: Buffer, analysis: IndexAnalysis) -> list[Access]:
    """All uses of `buffer`, or none if one of them would notice another shape."""
    users = users_of(buffer) if is_dense(buffer) and buffer.type.rank > 0 else []
    accesses = [access for op in users if (access := access_of(op, analysis)) is not None]
    return accesses if len(accesses) == len(users) else []


def _candidates(shape: list[int], accesses: list[Access], banks: int) -> Iterator[_Padding]:
    """Smallest first. A vector must neither lose its alignment nor straddle the padding."""
    size = accesses[0].element_bytes
    row = shape[-1] if len(shape) > 1 else banks * BANK_BYTES // size
    unit = lcm(BANK_BYTES, size)
    for access in accesses:
        stated = ir.attribute(access.op, "alignment", 1)
        if not access.is_one_element:
            column = access.analysis.form(access.indices[-1]) * size
            if column.divisor % access.bytes or row * size % access.bytes:
                return
        unit = lcm(unit, stated, access.bytes)
    for extra in range(unit, min(banks * BANK_BYTES, row * size // 2 + 1), unit):
        yield _Padding(row, extra // size)


def _pad(kernel: ir.Operation, buffer: Buffer, accesses: list[Access], padding: _Padding) -> None:
    *rows, columns = buffer.type.shape
    # An allocation in a loop makes a new buffer each time, and threads need not wait to write it.
    maker = ir.defining_op(buffer.values[0])
    is_allocated = maker is not None and maker.name in ALLOCATIONS
    with build.before(maker) if is_allocated else build.at_start(kernel):
        memref = allocate_like(buffer, [*rows, padding.moved(columns)])
    for access in accesses:
        operands, position = access.op.operands, MEMREF_OPERAND[access.op.name]
        operands[position] = memref
        if not rows:
            with build.before(access.op):
                index = operands[position + 1]
                runs = build.arith("divui", index, padding.row)
                operands[position + 1] = build.arith(
                    "addi", index, build.arith("muli", runs, padding.extra)
                )
