"""Turns frozen dataclasses into lists, maps and numbers, and back again with every type checked."""

from __future__ import annotations

import dataclasses
import types
import typing
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar

T = TypeVar("T")


def to_plain(value: Any) -> Any:
    """Fields that have their default value are left out."""
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    return {
        field.name: to_plain(item)
        for field in dataclasses.fields(value)
        if type(item := getattr(value, field.name)) is not type(field.default)
        or item != field.default
    }


def from_plain(kind: type[T], plain: object) -> T:
    """Raises `ValueError` if `plain` is not the plain form of a `kind`."""
    return typing.cast(T, _read(kind, plain))


def _read(kind: Any, plain: Any) -> Any:
    origin, parts = _parts(kind)
    if origin is None and type(plain) is kind:
        return plain
    if origin is Literal and plain in parts:
        return plain
    if origin is tuple and type(plain) is list:
        kinds = parts[:1] * len(plain) if parts[-1] is Ellipsis else parts
        return tuple(_read(part, item) for part, item in zip(kinds, plain, strict=True))
    if origin in (typing.Union, types.UnionType):
        if type(plain) in parts:
            return plain
        return _read(parts[0], plain)  # Only the first alternative is ever compound.
    if dataclasses.is_dataclass(kind) and type(plain) is dict:
        return _read_record(typing.cast(Callable[..., Any], kind), plain)
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}, found {type(plain).__name__}")


def _read_record(kind: Callable[..., Any], plain: dict[str, Any]) -> Any:
    fields = _field_types(kind)
    try:
        return kind(**{name: _read(fields[name], item) for name, item in plain.items()})
    except (KeyError, TypeError):
        raise ValueError(f"a {kind.__name__} has the wrong fields") from None


@cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return typing.get_origin(kind), typing.get_args(kind)


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    return typing.get_type_hints(kind)
