"""Loads, stores and atomics that touch one run of consecutive bytes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from lowerdeck import ir
from lowerdeck.analysis.indexing.forms import Form, power_of_two_in
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.analysis.indexing.views import MAX_ALIGNMENT
from lowerdeck.analysis.memory_spaces import element_alignment, element_bytes
from lowerdeck.ir.editing import is_defined_inside

SCALAR_ACCESSES = ("memref.load", "memref.store")
VECTOR_ACCESSES = ("vector.load", "vector.store")
TRANSFERS = ("vector.transfer_read", "vector.transfer_write")
ATOMICS = ("memref.atomic_rmw", "memref.generic_atomic_rmw")

MEMREF_OPERAND = {
    "memref.load": 0, "vector.load": 0, "vector.transfer_read": 0, "memref.generic_atomic_rmw": 0,
    "memref.store": 1, "vector.store": 1, "vector.transfer_write": 1, "memref.atomic_rmw": 1,
}  # fmt: skip
"""The indices follow the memref."""

_LOADS = ("memref.load", "vector.load", "vector.transfer_read")


@dataclass(eq=False)
class Access:
    op: ir.Operation
    memref: ir.Value
    indices: list[ir.Value]
    value: ir.Value
    """What is loaded or stored."""
    analysis: IndexAnalysis

    @property
    def is_load(self) -> bool:
        return self.op.name in _LOADS

    @property
    def is_atomic(self) -> bool:
        return self.op.name in ATOMICS

    @cached_property
    def in_workgroup_memory(self) -> bool:
        return ir.is_workgroup_memory(self.memref.type)

    @cached_property
    def element_bytes(self) -> int:
        return self.analysis.layout(self.memref).element_bytes

    @cached_property
    def is_one_element(self) -> bool:
        return bool(self.value.type == self.memref.type.element_type)

    @cached_property
    def is_in_a_row(self) -> bool:
        """Whether the elements that follow along the last dimension can be read with it as one."""
        strides = self.analysis.layout(self.memref).strides
        return _is_like_a_vector(self.memref.type) and strides[-1].known == 1

    @cached_property
    def bytes(self) -> int:
        return self.element_bytes * (1 if self.is_one_element else int(self.value.type.shape[0]))

    @cached_property
    def address(self) -> Form:
        return self.analysis.address(self.memref, self.indices)

    @property
    def alignment(self) -> int:
        """A power of two that the address is always a multiple of."""
        stated = ir.attribute(self.op, "alignment", 1)
        natural = element_alignment(self.memref.type.element_type)
        return int(max(stated, natural, power_of_two_in(self.address.divisor, MAX_ALIGNMENT)))


def access_of(op: ir.Operation, analysis: IndexAnalysis) -> Access | None:
    """None for other ops, and for vector accesses that are masked, permuted or have rows."""
    position = MEMREF_OPERAND.get(op.name)
    if position is None:
        return None
    operands = list(op.operands)
    memref = operands[position]
    if not isinstance(memref.type, ir.MemRefType):
        return None
    value = operands[0] if position else op.result
    indices = operands[position + 1 : position + 1 + memref.type.rank]
    if op.name.startswith("vector.") and not _is_one_row(op, value.type, memref.type):
        return None
    return Access(op, memref, indices, value, analysis)


def accesses_in(root: ir.Operation, analysis: IndexAnalysis) -> list[Access]:
    found = (access_of(op, analysis) for op in ir.find(root, *MEMREF_OPERAND))
    return [access for access in found if access is not None]


def is_invariant(access: Access, loop: ir.Operation) -> bool:
    return not any(is_defined_inside(value, loop) for value in (access.memref, *access.indices))


def _is_like_a_vector(memref: ir.MemRefType) -> bool:
    """Whether a vector lays out its elements as `memref` does. It packs those under a byte."""
    element = memref.element_type
    if not isinstance(element, ir.IntegerType | ir.FloatType | ir.IndexType) or memref.rank == 0:
        return False
    return ir.bit_width(element) == 8 * element_bytes(element)


def holds_rows(memref: ir.MemRefType) -> bool:
    """Whether `vector.load` can read neighbouring elements of `memref` as one."""
    try:
        return _is_like_a_vector(memref) and bool(memref.get_strides_and_offset()[0][-1] == 1)
    except RuntimeError:
        return False


def _is_one_row(op: ir.Operation, vector: ir.VectorType, memref: ir.MemRefType) -> bool:
    if vector.rank != 1 or vector.scalable or not holds_rows(memref):
        return False
    if op.name not in TRANSFERS:
        return True
    along_rows = ir.AffineMapAttr.get(ir.AffineMap.get_minor_identity(memref.rank, 1))
    is_masked = ir.attribute(op, "operandSegmentSizes")[3] or op.parent.name == "vector.mask"
    is_plain = op.attributes["permutation_map"] == along_rows and not is_masked
    return bool(is_plain and all(ir.attribute(op, "in_bounds")))
