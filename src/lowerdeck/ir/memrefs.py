"""Builders that show the same memory under another memref type."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from lowerdeck import ir
from lowerdeck.ir import build


def cast_space(memref: ir.Value, type_: ir.Type) -> ir.Value:
    """`memref` as `type_`, which differs in its memory space at most."""
    if memref.type == type_:
        return memref
    return build.value("memref.memory_space_cast", [memref], type_)


def move_to_space(memref: ir.Value, type_: ir.Type) -> None:
    """Changes the type of `memref` in place. Its users get a cast back to the type they know."""
    old_type, is_used = memref.type, bool(ir.users(memref))
    memref.set_type(type_)
    if is_used and old_type != type_:
        cast = cast_space(memref, old_type)
        memref.replace_all_uses_except(cast, cast.owner.operation)


def view_bytes(
    raw: ir.Value, offset: int, type_: ir.MemRefType, sizes: Sequence[ir.Value] = ()
) -> ir.Value:
    """A memref of `type_`, with the dynamic `sizes`, at `offset` in the byte array `raw`.

    `type_` may be in another memory space, and may have static strides.
    """
    space = raw.type.memory_space
    dense_type = ir.MemRefType.get(type_.shape, type_.element_type, None, space)
    view = build.value("memref.view", [raw, build.constant(offset), *sizes], dense_type)
    strided_type = ir.MemRefType.get(type_.shape, type_.element_type, type_.layout, space)
    if strided_type != dense_type:
        strides, first = type_.get_strides_and_offset()
        view = build.value(
            "memref.reinterpret_cast",
            [view, *sizes],
            strided_type,
            segments=[1, 0, len(sizes), 0],
            static_offsets=ir.DenseI64ArrayAttr.get([first]),
            static_sizes=ir.DenseI64ArrayAttr.get(type_.shape),
            static_strides=ir.DenseI64ArrayAttr.get(strides),
        )
    return cast_space(view, type_)


def strided_view(
    memref: ir.Value, corner: Sequence[ir.Value], shape: list[int], strides: list[int]
) -> ir.Value:
    """A memref of any shape that starts at `corner`, whose indices may run past their rows."""
    base, offset, _, steps = metadata(memref)
    for index, step in zip(corner, steps, strict=True):
        offset = build.arith("addi", offset, build.arith("muli", index, step))
    layout = ir.StridedLayoutAttr.get(ir.ShapedType.get_dynamic_stride_or_offset(), strides)
    type_ = ir.MemRefType.get(shape, memref.type.element_type, layout, memref.type.memory_space)
    return reinterpret(base, type_, offset, [], [])


def metadata(memref: ir.Value) -> tuple[ir.Value, ir.Value, list[ir.Value], list[ir.Value]]:
    """The base, the offset, the sizes and the strides."""
    element, space, rank = memref.type.element_type, memref.type.memory_space, memref.type.rank
    types = [ir.MemRefType.get([], element, None, space), *[build.index_type()] * (1 + 2 * rank)]
    base, offset, *numbers = build.op("memref.extract_strided_metadata", [memref], types).results
    return base, offset, numbers[:rank], numbers[rank:]


def reinterpret(
    memref: ir.Value,
    type_: ir.MemRefType,
    offset: ir.Value,
    sizes: Sequence[ir.Value],
    strides: Sequence[ir.Value],
) -> ir.Value:
    """`memref` as `type_`. Of the numbers, only those that `type_` leaves open are read."""
    static_strides, static_offset = type_.get_strides_and_offset()
    static = [static_offset], type_.shape, static_strides
    dynamic = [
        [values[at] for at, number in enumerate(numbers) if ir.ShapedType.is_dynamic_size(number)]
        for values, numbers in zip(([offset], sizes, strides), static, strict=True)
    ]
    return build.value(
        "memref.reinterpret_cast",
        [memref, *chain(*dynamic)],
        type_,
        segments=[1, *map(len, dynamic)],
        static_offsets=ir.DenseI64ArrayAttr.get([static_offset]),
        static_sizes=ir.DenseI64ArrayAttr.get(type_.shape),
        static_strides=ir.DenseI64ArrayAttr.get(static_strides),
    )


def ranked(memref: ir.Value) -> ir.Value:
    """What an unranked memref was cast from, if that is known; any other memref itself."""
    cast = ir.defining_op(memref)
    if isinstance(memref.type, ir.MemRefType) or cast is None or cast.name != "memref.cast":
        return memref
    return ranked(cast.operands[0])


def is_strided(type_: ir.MemRefType) -> bool:
    try:
        type_.get_strides_and_offset()
    except RuntimeError:
        return False
    return True
