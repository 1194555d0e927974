"""What host code knows of its buffers: their sizes, their strides and which may overlap."""

from __future__ import annotations

from collections.abc import Set
from itertools import product

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import has_identity_layout
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index

ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc")


def static_strides(type_: ir.MemRefType) -> list[int | None]:
    strides, _ = type_.get_strides_and_offset()
    return [None if type_.is_dynamic_stride_or_offset(s) else s for s in strides]


def is_strided(type_: ir.MemRefType) -> bool:
    return has_identity_layout(type_) or isinstance(
        type_.layout.maybe_downcast(), ir.StridedLayoutAttr
    )


def may_overlap(first: Set[ir.Value], second: Set[ir.Value]) -> bool:
    """Whether two buffers may share memory, given the `origins` of each."""
    return any(a == b or not _are_distinct(a, b) for a, b in product(first, second))


def _are_distinct(first: ir.Value, second: ir.Value) -> bool:
    """A new allocation differs from any other, from an argument and from a global."""
    makers = [op.name if (op := ir.defining_op(origin)) else None for origin in (first, second)]
    known = all(maker in (*ALLOCATIONS, "memref.get_global", None) for maker in makers)
    return known and any(maker in ALLOCATIONS for maker in makers)


class Sizes:
    """The sizes of buffers, for one block of host code that is read from top to bottom."""

    def __init__(self) -> None:
        self._queried: dict[tuple[ir.Value, int], Index] = {}
        self._equal_to: dict[Index, Index] = {}

    def of(self, buffer: ir.Value, axis: int) -> Index:
        type_ = buffer.type
        if not type_.is_dynamic_dim(axis):
            return Index(type_.shape[axis])
        source = ir.defining_op(buffer)
        if source is not None and source.name == "gpu.alloc" and len(source.results) == 1:
            return self._of_value(source.operands[sum(map(type_.is_dynamic_dim, range(axis)))])
        if (buffer, axis) not in self._queried:
            self._queried[buffer, axis] = Index(build.dim(buffer, axis))
        return self._queried[buffer, axis]

    def shape(self, buffer: ir.Value) -> list[Index]:
        return [self.of(buffer, axis) for axis in range(buffer.type.rank)]

    def same(self, first: Index, second: Index) -> bool:
        return self._representative(first) == self._representative(second)

    def require_same(self, first: Index, second: Index, message: str) -> Index:
        """Makes host code check that two sizes are equal. Returns the better known of them."""
        first, second = self._representative(first), self._representative(second)
        if first != second:
            build.op("cf.assert", [first.equals(second)], msg=message)
            if first.static is None and second.static is not None:
                first, second = second, first
            self._equal_to[second] = first
        return first

    def _of_value(self, size: ir.Value) -> Index:
        source = ir.defining_op(size)
        if source is not None and source.name == "memref.dim":
            buffer, axis = source.operands[0], ir.constant_int(source.operands[1])
            if axis is not None and isinstance(buffer.type, ir.MemRefType):
                return self.of(buffer, axis)
        return Index(size)

    def _representative(self, size: Index) -> Index:
        while size in self._equal_to:
            size = self._equal_to[size]
        return size
