"""Where a memref's elements lie, in host code and in kernels alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TypeAlias

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.analysis.memory_spaces import element_bytes, has_identity_layout
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index

WIDEST_ACCESS_BYTES = 16

Condition: TypeAlias = "bool | ir.Value"
"""Known already, or an `i1`."""


@dataclass(frozen=True)
class Layout:
    """A memref's offset, sizes and strides, in elements, static where its type has them."""

    offset: Index
    sizes: list[Index]
    strides: list[Index]

    @classmethod
    def of(cls, memref: ir.Value) -> Layout:
        type_ = memref.type
        base_type = ir.MemRefType.get([], type_.element_type, memory_space=type_.memory_space)
        types = [base_type, *[build.index_type()] * (1 + 2 * type_.rank)]
        _, *values = build.op("memref.extract_strided_metadata", [memref], types).results
        strides, offset = type_.get_strides_and_offset()
        unknown = ir.ShapedType.get_dynamic_size()
        numbers = [
            Index(value if number == unknown else number)
            for number, value in zip([offset, *type_.shape, *strides], values, strict=True)
        ]
        return cls(numbers[0], numbers[1 : 1 + type_.rank], numbers[1 + type_.rank :])


def address_of(memref: ir.Value) -> Index:
    """The byte address of the first element."""
    type_ = memref.type
    base = build.value("memref.extract_aligned_pointer_as_index", [memref], build.index_type())
    offset = Index(0) if has_identity_layout(type_) else Layout.of(memref).offset
    return Index(base) + offset * element_bytes(type_.element_type)


def all_of(conditions: Iterable[Condition]) -> Condition:
    unsettled = [condition for condition in conditions if condition is not True]
    if any(condition is False for condition in unsettled):
        return False
    return reduce(lambda a, b: build.arith("andi", a, b), unsettled) if unsettled else True


def when(condition: Condition, then: Callable[[], None]) -> None:
    if condition is True:
        then()
    elif condition is not False:
        build.if_(condition, then)


def is_equal(index: Index, number: int) -> Condition:
    return index.equals(number) if index.static is None else index.static == number


def has_aligned_rows(memref: ir.Value, width: int) -> Condition:
    """Whether the last dimension is contiguous, and falls into aligned vectors of `width`."""
    layout = Layout.of(memref)
    *pitches, step = layout.strides
    if step != 1:
        return False
    conditions = [is_equal(number % width, 0) for number in (layout.sizes[-1], *pitches)]
    if all(map(_is_allocation, origins(memref))):
        conditions.append(is_equal(layout.offset % width, 0))
    else:
        conditions.append(is_equal(address_of(memref) % _alignment(memref, width), 0))
    return all_of(conditions)


def _is_allocation(buffer: ir.Value) -> bool:
    """Whether it is our own device memory, which is aligned, and has views of its type only."""
    source = ir.defining_op(buffer)
    is_bytes = str(ir.element_type(buffer.type)) == "i8"  # `memref.view` can move its start.
    return source is not None and source.name == "gpu.alloc" and not is_bytes


def load_aligned(memref: ir.Value, indices: Sequence[ir.Value], width: int) -> ir.Value:
    """A vector that starts at a multiple of `width` in a memref that `has_aligned_rows`."""
    type_ = ir.VectorType.get([width], memref.type.element_type)
    return build.value(
        "vector.load", [memref, *indices], type_, alignment=_alignment(memref, width)
    )


def store_aligned(vector: ir.Value, memref: ir.Value, indices: Sequence[ir.Value]) -> None:
    alignment = _alignment(memref, vector.type.shape[0])
    build.op("vector.store", [vector, memref, *indices], alignment=alignment)


def _alignment(memref: ir.Value, width: int) -> int:
    return min(WIDEST_ACCESS_BYTES, width * element_bytes(memref.type.element_type))
