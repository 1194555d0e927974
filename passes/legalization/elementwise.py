"""Applying scalar or one-dimensional code to values of any shape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from math import prod
from typing import Any

from lowerdeck import ir
from lowerdeck.ir import build, llvm


def is_vector(value: ir.Value) -> bool:
    return isinstance(value.type, ir.VectorType)


def reshape(vector: ir.Value, shape: Sequence[int]) -> ir.Value:
    type_ = ir.VectorType.get(list(shape), vector.type.element_type)
    return vector if vector.type == type_ else build.value("vector.shape_cast", [vector], type_)


def flatten(value: ir.Value) -> ir.Value:
    """A scalar as it is, and a vector in one dimension."""
    return reshape(value, [prod(value.type.shape)]) if is_vector(value) else value


def shaped_like(flat: ir.Value, type_: ir.Type) -> ir.Value:
    """The inverse of `flatten`, to the shape of `type_`."""
    return reshape(flat, type_.shape) if isinstance(type_, ir.VectorType) else flat


def on_flat(
    name: str, operands: Sequence[ir.Value], result_type: ir.Type, **attributes: Any
) -> ir.Value:
    """An elementwise op that takes at most one dimension, as LLVM's do, on values of any shape."""
    flat = [flatten(operand) for operand in operands]
    flat_type = build.like(flat[0].type, ir.element_type(result_type))
    return shaped_like(build.value(name, flat, flat_type, **attributes), result_type)


def elements(value: ir.Value) -> list[ir.Value]:
    """The scalars of `value`, in row-major order."""
    if not is_vector(value):
        return [value]
    flat = flatten(value)
    return [build.extract(flat, position) for position in range(flat.type.shape[0])]


def assemble(scalars: Sequence[ir.Value], type_: ir.Type) -> ir.Value:
    """The inverse of `elements`, to the shape of `type_`."""
    if not isinstance(type_, ir.VectorType):
        return scalars[0]
    return shaped_like(build.from_elements(scalars), type_)


def per_element(scalar_code: Callable[..., ir.Value], *operands: ir.Value) -> ir.Value:
    """The result has the first operand's shape. A scalar after it goes with every element."""
    first, *others = map(elements, operands)
    return assemble(list(map(scalar_code, first, *map(cycle, others))), operands[0].type)


def convert(cast: str, value: ir.Value, element: ir.Type) -> ir.Value:
    """`arith.<cast>` of each element of `value` to `element`."""
    return build.cast(cast, value, build.like(value.type, element))


def element_bits(value: ir.Value) -> int:
    return ir.bit_width(ir.element_type(value.type))


def resize(integer: ir.Value, bits: int, *, signed: bool = False) -> ir.Value:
    """Extends or truncates each element."""
    extend = "extsi" if signed else "extui"
    cast = extend if element_bits(integer) < bits else "trunci"
    return convert(cast, integer, build.int_type(bits))


def to_bits(value: ir.Value) -> ir.Value:
    """Each element as a signless integer of its own width."""
    return _reinterpret(value, build.int_type(element_bits(value)), ir.element_type(value.type))


def from_bits(bits: ir.Value, element: ir.Type) -> ir.Value:
    return _reinterpret(bits, element, element)


def _reinterpret(value: ir.Value, element: ir.Type, meaning: ir.Type) -> ir.Value:
    """Casts between `meaning` and its bits, whichever of the two `element` is."""
    if isinstance(meaning, ir.IntegerType) and not meaning.is_signless:  # `arith` takes none.
        return llvm.across_conversion(value, build.like(value.type, element))
    return convert("index_cast" if isinstance(meaning, ir.IndexType) else "bitcast", value, element)


def to_float(value: ir.Value, element: ir.Type) -> ir.Value:
    """Extends or truncates each floating-point element."""
    return convert("extf" if element_bits(value) < element.width else "truncf", value, element)


def _position(position: Sequence[int | ir.Value]) -> tuple[list[ir.Value], ir.Attribute]:
    dynamic = ir.ShapedType.get_dynamic_size()
    static = [item if isinstance(item, int) else dynamic for item in position]
    values = [item for item in position if not isinstance(item, int)]
    return values, ir.DenseI64ArrayAttr.get(static)


def extract(vector: ir.Value, position: Sequence[int | ir.Value]) -> ir.Value:
    """The element or the inner vector at `position`."""
    inner, element = vector.type.shape[len(position) :], vector.type.element_type
    type_ = ir.VectorType.get(inner, element) if inner else element
    values, static = _position(position)
    return build.value("vector.extract", [vector, *values], type_, static_position=static)


def insert(part: ir.Value, vector: ir.Value, position: Sequence[int | ir.Value]) -> ir.Value:
    values, static = _position(position)
    return build.value(
        "vector.insert", [part, vector, *values], vector.type, static_position=static
    )
