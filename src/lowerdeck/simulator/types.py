"""The LLVM dialect's types, with their layout in memory and the NumPy type that holds them."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import ml_dtypes
import numpy as np

from lowerdeck.targets import Dialect

FLOATS: dict[str, np.dtype[Any]] = {
    "f16": np.dtype(np.float16),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f32": np.dtype(np.float32),
    "f64": np.dtype(np.float64),
}
SMALL_FLOATS: dict[str, np.dtype[Any]] = {
    name: np.dtype(getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}"))
    for name in (
        "f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E4M3", "f8E4M3B11FNUZ", "f8E4M3FN",
        "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU",
    )
}  # fmt: skip


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _power_of_two(at_least: int) -> int:
    return 1 << max(at_least - 1, 0).bit_length()


@dataclass(frozen=True)
class Numeric:
    """A scalar or a vector. Integers and pointers are held unsigned, with unused bits zero."""

    dtype: np.dtype[Any]
    bits: int
    """The width of one element."""
    length: int | None = None
    """None for a scalar."""

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "uO"

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.length is None else (self.length,)

    @property
    def element(self) -> Numeric:
        return Numeric(self.dtype, self.bits)

    @cached_property
    def fills_dtype(self) -> bool:
        return self.bits <= 64 and self.bits == 8 * self.dtype.itemsize

    @cached_property
    def size(self) -> int:
        """The bytes that a load or store touches."""
        return -(-self.bits * (self.length or 1) // 8)

    @property
    def alignment(self) -> int:
        return _power_of_two(self.size)

    @property
    def stride(self) -> int:
        """The distance between neighbours in an array."""
        return self.alignment


@dataclass(frozen=True)
class Struct:
    fields: tuple[Type, ...]
    packed: bool = False

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The offset of each field, then the end of the last."""
        offsets, end = [], 0
        for field in self.fields:
            offsets.append(end if self.packed else round_up(end, field.alignment))
            end = offsets[-1] + field.stride
        return (*offsets, end)

    @cached_property
    def alignment(self) -> int:
        return 1 if self.packed else max((field.alignment for field in self.fields), default=1)

    @property
    def size(self) -> int:
        return round_up(self.offsets[-1], self.alignment)

    @property
    def stride(self) -> int:
        return self.size


@dataclass(frozen=True)
class Repeated:
    """`!llvm.array`."""

    element: Type
    length: int

    @property
    def fields(self) -> tuple[Type, ...]:
        return (self.element,) * self.length

    @property
    def offsets(self) -> tuple[int, ...]:
        return tuple(index * self.element.stride for index in range(self.length + 1))

    @property
    def alignment(self) -> int:
        return self.element.alignment

    @property
    def size(self) -> int:
        return self.length * self.element.stride

    @property
    def stride(self) -> int:
        return self.size


Type = Numeric | Struct | Repeated


def integer(bits: int, length: int | None = None) -> Numeric:
    dtype = np.dtype(object if bits > 64 else f"u{_power_of_two(-(-bits // 8))}")
    return Numeric(dtype, bits, length)


POINTER = integer(64)
BUFFER_POINTER = Struct((POINTER, integer(64), integer(32)))
"""AMD's buffer resources and pointers into them: a base address, an extent and an offset."""

_BUFFER_POINTER = re.compile(r"ptr<[78]>")
_TOKEN = re.compile(r'"[^"]*"|[<>()]|\d+|[a-z]+\d\w*|[a-z]+')


@cache
def parse_type(text: str, dialect: Dialect | None = None) -> Type:
    """Raises `NotImplementedError` for a type that no lowered kernel has."""
    plain = text.replace("!llvm.", "")
    if dialect == "rocdl":
        plain = _BUFFER_POINTER.sub("buffer", plain)
    spaced = re.sub(r"(?<=\d)x|\bx\b|(?<=ptr)<\d+>", " ", plain)
    return _parse(deque([*_TOKEN.findall(spaced), ""]), text)


def _parse(tokens: deque[str], text: str) -> Type:
    word = tokens.popleft()
    if word in FLOATS:
        return Numeric(FLOATS[word], 8 * FLOATS[word].itemsize)
    if re.fullmatch(r"i\d+", word):
        return integer(int(word[1:]))
    if word in ("ptr", "buffer"):
        return POINTER if word == "ptr" else BUFFER_POINTER
    if word not in ("array", "vector", "struct"):
        raise NotImplementedError(f"the type {text}")
    tokens.popleft()
    parsed = _parse_parameters(word, tokens, text)
    tokens.popleft()
    return parsed


def _parse_parameters(kind: str, tokens: deque[str], text: str) -> Type:
    if kind == "struct":
        packed = "packed" in list(iter(tokens.popleft, "("))
        fields = []
        while tokens[0] != ")":
            fields.append(_parse(tokens, text))
        tokens.popleft()
        return Struct(tuple(fields), packed)
    length = int(tokens.popleft()) if tokens[0].isdigit() else 1
    element = _parse(tokens, text)
    if kind == "array":
        return Repeated(element, length)
    if not isinstance(element, Numeric):
        raise NotImplementedError(f"the type {text}")
    return Numeric(element.dtype, element.bits, length)
