"""SSA values for many threads at once.

A scalar is an array with one row for each thread, a vector has a second axis, and an aggregate is
a tuple of values. A value that all threads share has a single row, so it costs nothing per thread.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowerdeck.simulator.types import Numeric, Type

Array = NDArray[Any]
Value = Array | tuple["Value", ...]


def map_leaves(function: Callable[..., Array], *values: Value) -> Value:
    """Apply `function` to the corresponding arrays of values of one type."""
    if isinstance(values[0], tuple):
        return tuple(map_leaves(function, *fields) for fields in zip(*values, strict=True))
    return function(*values)


def leaves(value: Value) -> list[Array]:
    return [a for field in value for a in leaves(field)] if isinstance(value, tuple) else [value]


def spread(value: Array, count: int) -> Array:
    """`value` with a row for each of `count` threads."""
    return value if len(value) == count else np.broadcast_to(value, (count, *value.shape[1:]))


def take(value: Any, rows: Array) -> Any:
    """The value that the threads at `rows` hold."""
    if isinstance(value, tuple):
        return tuple(take(field, rows) for field in value)
    return value if len(value) == 1 else value.take(rows, axis=0)


def concatenate(parts: Sequence[Value], counts: Sequence[int], order: Array) -> Value:
    """Join the values of groups of `counts` threads, and put the rows in `order`."""

    def join(*arrays: Array) -> Array:
        first = arrays[0]
        if all(len(a) == 1 and (a is first or a.tobytes() == first.tobytes()) for a in arrays):
            return first
        return np.concatenate(list(map(spread, arrays, counts))).take(order, axis=0)

    return map_leaves(join, *parts)


def columns(arrays: Sequence[Array]) -> Array:
    """Scalars or vectors side by side, as one vector."""
    count = max(map(len, arrays))
    return np.concatenate([spread(a, count).reshape(count, -1) for a in arrays], axis=1)


def zero(type_: Type) -> Value:
    if isinstance(type_, Numeric):
        return np.zeros((1, *type_.shape), type_.dtype)
    return tuple(map(zero, type_.fields))


def from_python(value: Any, type_: Type) -> Value:
    if not isinstance(type_, Numeric):
        return tuple(map(from_python, value, type_.fields))
    if type_.is_float:
        return np.array([value], np.float64).astype(type_.dtype)
    return wrap(np.array([value], object), type_)


def to_python(value: Value, row: int = 0) -> Any:
    """One thread's value as a number, a list of numbers or a tuple. Integers are unsigned."""
    if isinstance(value, tuple):
        return tuple(to_python(field, row) for field in value)
    return (value if len(value) == 1 else value[row : row + 1]).tolist()[0]


def wrap(value: Array, type_: Numeric) -> Array:
    """Integers of any NumPy type, reduced to the width of `type_`."""
    if value.dtype == object or type_.bits > 64:
        value = value.astype(object) & (1 << type_.bits) - 1
    value = value.astype(type_.dtype, copy=False)
    if not type_.fills_dtype:
        value = value & (1 << type_.bits) - 1
    return value


def signed(value: Array, type_: Numeric) -> Array:
    """The two's-complement reading of an integer."""
    if not type_.fills_dtype:
        sign = 1 << (type_.bits - 1)
        value = (value ^ sign) - sign
    return value if type_.bits > 64 else value.view(f"i{value.itemsize}")


def to_bytes(value: Any, type_: Type) -> Array:
    """The image of `value` in memory: a row of bytes for each row of it."""
    if not isinstance(type_, Numeric):
        image = np.zeros((max(map(len, leaves(value)), default=1), type_.size), np.uint8)
        for field, field_type, offset in zip(value, type_.fields, type_.offsets, strict=False):
            image[:, offset : offset + field_type.size] = to_bytes(field, field_type)
        return image
    rows = np.ascontiguousarray(value).reshape(len(value), -1)
    if type_.fills_dtype:
        return rows.view(np.uint8)
    bits = (rows[:, :, None] >> np.arange(type_.bits).astype(type_.dtype)) & 1
    return np.packbits(bits.astype(np.uint8).reshape(len(rows), -1), axis=1, bitorder="little")


def from_bytes(image: Array, type_: Type) -> Any:
    if not isinstance(type_, Numeric):
        fields = zip(type_.fields, type_.offsets, strict=False)
        return tuple(from_bytes(image[:, at : at + field.size], field) for field, at in fields)
    shape = (len(image), *type_.shape)
    if type_.fills_dtype:
        return np.ascontiguousarray(image).view(type_.dtype).reshape(shape)
    bits = np.unpackbits(image, axis=1, count=type_.bits * (type_.length or 1), bitorder="little")
    weighted = bits.reshape(*shape, -1).astype(type_.dtype) << np.arange(type_.bits).astype(
        type_.dtype
    )
    return weighted.sum(axis=-1, dtype=type_.dtype)


def group(keys: Array) -> tuple[Array, Array]:
    """The stable order that sorts `keys`, and where in that order each run of equal keys starts."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    return order, np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
