"""Where a memref lives, and how many bytes it takes there."""

from __future__ import annotations

from math import prod

from lowerdeck import ir

_POINTER_BYTES = 8
_PRIVATE_SPACE = 5


def workgroup_space() -> ir.Attribute:
    return ir.Attribute.parse("#gpu.address_space<workgroup>")


def private_space() -> ir.Attribute:
    return ir.Attribute.parse("#gpu.address_space<private>")


def global_space() -> ir.Attribute:
    return ir.Attribute.parse("#gpu.address_space<global>")


def is_private(type_: ir.Type) -> bool:
    """Whether `type_` is a memref in a thread's private memory, in either spelling."""
    space = type_.memory_space if ir.is_memref(type_) else None
    if isinstance(space, ir.IntegerAttr):
        return bool(space.value == _PRIVATE_SPACE)
    return space is not None and str(space) == "#gpu.address_space<private>"


def in_space(type_: ir.Type, space: ir.Attribute | None) -> ir.Type:
    """The memref type `type_` in another memory space. None is the default, generic one."""
    if isinstance(type_, ir.UnrankedMemRefType):
        return ir.UnrankedMemRefType.get(type_.element_type, space)
    return ir.MemRefType.get(type_.shape, type_.element_type, type_.layout, space)


def power_of_two_above(number: int) -> int:
    """The least power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()


def element_bytes(element: ir.Type) -> int:
    """The distance between neighbouring elements of a memref, as LLVM lays them out.

    An `i1` or `i4` takes a whole byte, and an `i24` or `vector<3xf32>` a power of two.
    """
    if ir.is_memref(element):
        is_ranked = isinstance(element, ir.MemRefType)
        return _POINTER_BYTES * int(3 + 2 * element.rank if is_ranked else 2)
    if isinstance(element, ir.ComplexType):
        return 2 * element_bytes(element.element_type)
    rows = int(prod(element.shape[:-1])) if isinstance(element, ir.VectorType) else 1
    if isinstance(element, ir.VectorType | ir.IntegerType | ir.IndexType | ir.FloatType):
        return rows * power_of_two_above(-(-ir.bit_width(element) // rows // 8))
    return _POINTER_BYTES


def element_alignment(element: ir.Type) -> int:
    """The alignment that LLVM assumes when it loads or stores one element."""
    size = element_bytes(element)
    is_array = isinstance(element, ir.VectorType) and element.rank > 1
    return size // int(prod(element.shape[:-1])) if is_array else size & -size


def static_strides(type_: ir.MemRefType) -> tuple[list[int], int] | None:
    """The strides and offset of `type_`, in elements, if all are known at compile time."""
    try:
        strides, offset = type_.get_strides_and_offset()
    except RuntimeError:
        return None
    dynamic = ir.ShapedType.get_dynamic_stride_or_offset()
    return None if dynamic in (*strides, offset) else (list(strides), offset)


def has_identity_layout(type_: ir.MemRefType) -> bool:
    return bool(type_.layout == ir.AffineMapAttr.get(ir.AffineMap.get_identity(type_.rank)))


def byte_size(type_: ir.MemRefType, shape: list[int] | None = None) -> int | None:
    """The bytes from a memref's base to the end of its last element, or None if not known.

    `shape` stands in for the shape of a type that has dynamic sizes.
    """
    if shape is None and not type_.has_static_shape:
        return None
    sizes: list[int] = type_.shape if shape is None else shape
    if 0 in sizes or has_identity_layout(type_):
        return prod(sizes) * element_bytes(type_.element_type)
    layout = static_strides(type_)
    if layout is None:
        return None
    strides, offset = layout
    reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
    if offset + sum(min(reach, 0) for reach in reaches) < 0:
        return None
    last = offset + sum(max(reach, 0) for reach in reaches)
    return (last + 1) * element_bytes(type_.element_type)
