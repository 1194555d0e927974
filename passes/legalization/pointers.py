"""LLVM pointers into memrefs that have yet to be converted."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.ir import build, llvm
from lowerdeck.targets import Target

_OFFSET, _STRIDES = 2, 4
_FAT_RAW_BUFFER = 7


def _address_space(memref: ir.Value, target: Target) -> int:
    space, spaces = memref.type.memory_space, target.address_spaces
    if space is None or isinstance(space, ir.IntegerAttr):
        return spaces.generic if space is None else int(space.value)
    known = {
        "#gpu.address_space<global>": spaces.global_,
        "#gpu.address_space<workgroup>": spaces.workgroup,
        "#gpu.address_space<private>": spaces.private,
        "#amdgpu.address_space<fat_raw_buffer>": _FAT_RAW_BUFFER,
    }
    if str(space) not in known:
        raise ir.error(memref, f"{target.chip} has no pointers to the memory space {space}")
    return known[str(space)]


def element_pointer(memref: ir.Value, indices: Sequence[ir.Value], target: Target) -> ir.Value:
    """Reads the memref's descriptor through a cast, which the conversion then removes."""
    type_, i64 = memref.type, build.int_type(64)
    pointer = ir.Type.parse(f"!llvm.ptr<{_address_space(memref, target)}>")
    arrays = f", array<{type_.rank} x i64>" * 2 if type_.rank else ""
    descriptor_type = ir.Type.parse(f"!llvm.struct<({pointer}, {pointer}, i64{arrays})>")
    descriptor = llvm.across_conversion(memref, descriptor_type)

    def number(static: int, *position: int) -> ir.Value:
        if static == ir.ShapedType.get_dynamic_stride_or_offset():
            return llvm.field(descriptor, position, i64)
        return build.constant(static, i64)

    try:
        strides, static_offset = type_.get_strides_and_offset()
    except RuntimeError:
        raise ir.error(memref, f"cannot lower {type_}: its layout is not strided") from None
    offset = number(static_offset, _OFFSET)
    for axis, (index, stride) in enumerate(zip(indices, strides, strict=True)):
        step = build.arith(
            "muli", build.cast("index_cast", index, i64), number(stride, _STRIDES, axis)
        )
        offset = build.arith("addi", offset, step)
    aligned = llvm.field(descriptor, [llvm.ALIGNED_POINTER], pointer)
    return llvm.advance(aligned, offset, build.int_type(8 * element_bytes(type_.element_type)))
