"""Builders for ops of the LLVM dialect, and the layout of a memref there."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from lowerdeck import ir
from lowerdeck.ir import build

ALIGNED_POINTER = 1
"""Of a memref's fields: allocated pointer, aligned pointer, offset, sizes, strides."""

_DYNAMIC_INDEX = -(2**31)


def field_count(type_: ir.Type) -> int:
    """How many LLVM arguments an argument of `type_` becomes."""
    return 3 + 2 * int(type_.rank) if isinstance(type_, ir.MemRefType) else 1


def fastmath(op: ir.Operation) -> list[str]:
    """The fastmath flags of an op of the arith, math, vector or LLVM dialect."""
    for name in ("fastmath", "fastmathFlags"):
        if name in op.attributes:
            return str(op.attributes[name]).partition("<")[2][:-1].replace(" ", "").split(",")
    return ["none"]


def allows(op: ir.Operation, flag: str) -> bool:
    return not {flag, "fast"}.isdisjoint(fastmath(op))


def constant(number: int, bits: int = 64) -> ir.Value:
    type_ = build.int_type(bits)
    return build.value("llvm.mlir.constant", [], type_, value=ir.IntegerAttr.get(type_, number))


def call(function: str, operands: Sequence[ir.Value], result_type: ir.Type) -> ir.Value:
    return _call("llvm.call", operands, result_type, callee=ir.FlatSymbolRefAttr.get(function))


def intrinsic(name: str, operands: Sequence[ir.Value], result_type: ir.Type) -> ir.Value:
    """A call to an intrinsic that has no op of its own."""
    return _call("llvm.call_intrinsic", operands, result_type, intrin=name)


def _call(name: str, operands: Sequence[ir.Value], result_type: ir.Type, **target: Any) -> ir.Value:
    no_bundles = ir.DenseI32ArrayAttr.get([])
    segments = [len(operands), 0]
    return build.value(
        name, operands, result_type, segments=segments, op_bundle_sizes=no_bundles, **target
    )


def advance(pointer: ir.Value, offset: ir.Value, element: ir.Type) -> ir.Value:
    """The address `offset` elements on. A vector of offsets gives a vector of addresses."""
    return build.value(
        "llvm.getelementptr",
        [pointer, offset],
        build.like(offset.type, pointer.type),
        elem_type=element,
        rawConstantIndices=ir.DenseI32ArrayAttr.get([_DYNAMIC_INDEX]),
    )


def field(aggregate: ir.Value, position: Sequence[int], type_: ir.Type) -> ir.Value:
    path = ir.DenseI64ArrayAttr.get(list(position))
    return build.value("llvm.extractvalue", [aggregate], type_, position=path)


def update_kernel_type(kernel: ir.Operation) -> None:
    """Makes an `llvm.func`'s type agree with its arguments again."""
    types = ", ".join(str(argument.type) for argument in ir.body(kernel).arguments)
    type_ = ir.Type.parse(f"!llvm.func<void ({types})>")
    kernel.attributes["function_type"] = ir.TypeAttr.get(type_)


def struct(fields: Sequence[ir.Value], type_: ir.Type) -> ir.Value:
    built = build.value("llvm.mlir.poison", [], type_)
    for position, item in enumerate(fields):
        path = ir.DenseI64ArrayAttr.get([position])
        built = build.value("llvm.insertvalue", [built, item], type_, position=path)
    return built


def across_conversion(value: ir.Value, type_: ir.Type) -> ir.Value:
    """`value` as what the conversion will make of it, or the reverse. The cast then goes."""
    return build.value("builtin.unrealized_conversion_cast", [value], type_)
