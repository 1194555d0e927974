"""Moving between Python values and MLIR's attributes and types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lowerdeck import ir
from lowerdeck.ir.bindings import core

_WORKGROUP_SPACE = 3
_SINGLE_VALUED = (
    core.IntegerAttr, core.StringAttr, core.BoolAttr, core.FloatAttr, core.TypeAttr,
    core.FlatSymbolRefAttr,
)  # fmt: skip


def to_attribute(value: Any) -> ir.Attribute:
    """An attribute for a bool, int (as i64), float (as f64), str, type, sequence or mapping."""
    if isinstance(value, ir.Attribute):
        return value
    if isinstance(value, bool):
        return ir.BoolAttr.get(value)
    if isinstance(value, int):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
    if isinstance(value, float):
        return ir.FloatAttr.get(ir.F64Type.get(), value)
    if isinstance(value, str):
        return ir.StringAttr.get(value)
    if isinstance(value, ir.Type):
        return ir.TypeAttr.get(value)
    if isinstance(value, Mapping):
        return ir.DictAttr.get({key: to_attribute(item) for key, item in value.items()})
    return ir.ArrayAttr.get([to_attribute(item) for item in value])


def from_attribute(attribute: ir.Attribute) -> Any:
    """The inverse of `to_attribute`. Dense arrays become lists; other kinds stay attributes."""
    attribute = attribute.maybe_downcast()
    if isinstance(attribute, _SINGLE_VALUED):
        return attribute.value
    if isinstance(attribute, ir.DictAttr):
        return {named.name: from_attribute(named.attr) for named in attribute}
    if isinstance(attribute, ir.ArrayAttr):
        return [from_attribute(item) for item in attribute]
    if isinstance(attribute, ir.DenseI32ArrayAttr | ir.DenseI64ArrayAttr | ir.DenseBoolArrayAttr):
        return list(attribute)
    return attribute


def attribute(op: ir.Operation, name: str, default: Any = None) -> Any:
    """One of `op`'s attributes as a Python value."""
    attributes = op.attributes
    return from_attribute(attributes[name]) if name in attributes else default


def constant_int(value: ir.Value) -> int | None:
    """The number that `value` is, if an `arith.constant` makes it."""
    op = ir.defining_op(value)
    if op is None or op.name != "arith.constant":
        return None
    number = attribute(op, "value")
    return int(number) if isinstance(number, int) else None


def element_type(type_: ir.Type) -> ir.Type:
    """The element of a vector, memref or tensor type; any other type itself."""
    return type_.element_type if isinstance(type_, ir.ShapedType) else type_


def bit_width(type_: ir.Type) -> int:
    """The bits of a scalar, complex or vector type. `index` has 64."""
    if isinstance(type_, ir.IndexType):
        return 64
    if isinstance(type_, ir.ComplexType):
        return 2 * bit_width(type_.element_type)
    if isinstance(type_, ir.VectorType):
        bits = bit_width(type_.element_type)
        for size in type_.shape:
            bits *= size
        return bits
    return int(type_.width)


def is_tensor(type_: ir.Type) -> bool:
    return isinstance(type_, ir.RankedTensorType | ir.UnrankedTensorType)


def is_memref(type_: ir.Type) -> bool:
    return isinstance(type_, ir.MemRefType | ir.UnrankedMemRefType)


def is_workgroup_memory(type_: ir.Type) -> bool:
    """Whether `type_` is a memref in workgroup memory, in either spelling."""
    space = type_.memory_space if is_memref(type_) else None
    if space is None:
        return False
    if isinstance(space, ir.IntegerAttr):
        return bool(space.value == _WORKGROUP_SPACE)
    return str(space) == "#gpu.address_space<workgroup>"
