"""Element types by their MLIR names: sizes, NumPy and DLPack spellings, and scalar encodings."""

from __future__ import annotations

import operator
import re
import struct
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Literal, cast

from lowerdeck.errors import LaunchError

if TYPE_CHECKING:
    import numpy as np

_DLPACK_INT, _DLPACK_UINT, _DLPACK_FLOAT = 0, 1, 2
_DLPACK_BFLOAT, _DLPACK_COMPLEX, _DLPACK_BOOL = 4, 5, 6
_STRUCT_CODES = {"f16": "<e", "f32": "<f", "f64": "<d"}


@dataclass(frozen=True)
class Element:
    name: str
    kind: Literal["integer", "float", "complex", "vector"]
    bits: int
    numpy_name: str
    dlpack_code: int | None = None
    lanes: tuple[Element, ...] = ()

    @cached_property
    def size(self) -> int:
        """Bytes from one element to the next. A sub-byte element takes a whole byte."""
        return 1 << (max(self.bits - 1, 7).bit_length() - 3)

    @property
    def dtype(self) -> np.dtype[Any]:
        import numpy as np

        if self.lanes or hasattr(np, self.numpy_name):
            return np.dtype(self.numpy_name)
        import ml_dtypes

        return np.dtype(cast("type[np.generic]", getattr(ml_dtypes, self.numpy_name)))

    def accepts(self, other: Element) -> bool:
        """Whether an array of `other` can stand for one of this. Signless takes either sign."""
        if self.kind == other.kind == "integer" and not self.name.startswith(("si", "ui")):
            return self.size == other.size and self.bits <= other.bits
        return self.numpy_name == other.numpy_name

    def encode(self, value: Any) -> bytes:
        """Raises `TypeError` for the wrong kind of value and `OverflowError` for one too large."""
        if self.kind == "integer":
            integer = operator.index(bool(value) if _is_numpy_bool(value) else value)
            if not -(1 << (self.bits - 1)) <= integer < 1 << self.bits:
                raise OverflowError
            return (integer % (1 << self.bits)).to_bytes(self.size, "little")
        if isinstance(value, str | bytes):
            raise TypeError
        if self.lanes:
            if len(value) != len(self.lanes):
                raise TypeError
            return b"".join(map(Element.encode, self.lanes, value)).ljust(self.size, b"\0")
        if code := _STRUCT_CODES.get(self.name):
            return struct.pack(code, float(value))
        number = complex(value) if self.kind == "complex" else float(value)
        return bytes(self.dtype.type(number).tobytes())

    def decode(self, data: bytes) -> Any:
        if self.lanes:
            lane = self.lanes[0]
            starts = range(0, len(self.lanes) * lane.size, lane.size)
            return tuple(lane.decode(data[start : start + lane.size]) for start in starts)
        if self.kind == "integer":
            return self.wrap(int.from_bytes(data, "little"))
        import numpy as np

        value = np.frombuffer(data, self.dtype)[0]
        return complex(value) if self.kind == "complex" else float(value)

    def wrap(self, integer: int) -> int:
        """The integer of this type that has the low bits of `integer`."""
        if self.bits == 1:
            return bool(integer & 1)
        half = 0 if self.name.startswith("ui") else 1 << (self.bits - 1)
        return (integer + half) % (1 << self.bits) - half


def _is_numpy_bool(value: object) -> bool:
    return getattr(value, "dtype", None) == "bool"


ELEMENTS = {
    element.name: element
    for element in [
        Element("i1", "integer", 1, "bool", _DLPACK_BOOL),
        *(Element(f"i{n}", "integer", n, f"int{n}", _DLPACK_INT) for n in (8, 16, 32, 64)),
        *(Element(f"ui{n}", "integer", n, f"uint{n}", _DLPACK_UINT) for n in (8, 16, 32, 64)),
        *(Element(f"i{n}", "integer", n, f"int{n}") for n in (2, 4)),
        *(Element(f"ui{n}", "integer", n, f"uint{n}") for n in (2, 4)),
        *(Element(f"f{n}", "float", n, f"float{n}", _DLPACK_FLOAT) for n in (16, 32, 64)),
        Element("bf16", "float", 16, "bfloat16", _DLPACK_BFLOAT),
        Element("f8E3M4", "float", 8, "float8_e3m4", 7),
        Element("f8E4M3", "float", 8, "float8_e4m3", 8),
        Element("f8E4M3B11FNUZ", "float", 8, "float8_e4m3b11fnuz", 9),
        Element("f8E4M3FN", "float", 8, "float8_e4m3fn", 10),
        Element("f8E4M3FNUZ", "float", 8, "float8_e4m3fnuz", 11),
        Element("f8E5M2", "float", 8, "float8_e5m2", 12),
        Element("f8E5M2FNUZ", "float", 8, "float8_e5m2fnuz", 13),
        Element("f8E8M0FNU", "float", 8, "float8_e8m0fnu", 14),
        Element("f6E2M3FN", "float", 6, "float6_e2m3fn"),
        Element("f6E3M2FN", "float", 6, "float6_e3m2fn"),
        Element("f4E2M1FN", "float", 4, "float4_e2m1fn"),
        Element("complex<f32>", "complex", 64, "complex64", _DLPACK_COMPLEX),
        Element("complex<f64>", "complex", 128, "complex128", _DLPACK_COMPLEX),
    ]
}
"""The elements that an array can have."""

BY_NUMPY_NAME = {element.numpy_name: element for element in ELEMENTS.values()}


@cache
def find_element(name: str) -> Element | None:
    """The element that MLIR calls `name`. An integer of an odd width lives in the next size up."""
    if name in ELEMENTS:
        return ELEMENTS[name]
    if vector := re.fullmatch(r"vector<([1-9][0-9]{0,2})x(\w+)>", name):
        return _vector(name, int(vector[1]), find_element(vector[2]))
    match = re.fullmatch(r"(s?|u)i([1-9][0-9]?)", "i64" if name == "index" else name)
    if not match or (bits := int(match[2])) > 64:
        return None
    container = ELEMENTS[f"{match[1].strip('s')}i{max(8, 1 << (bits - 1).bit_length())}"]
    return Element(name, "integer", bits, container.numpy_name, container.dlpack_code)


def _vector(name: str, count: int, lane: Element | None) -> Element | None:
    if lane is None or lane.bits != lane.size * 8:
        return None
    size = lane.size << (count - 1).bit_length()
    return Element(name, "vector", size * 8, f"V{size}", lanes=(lane,) * count)


def get_element(name: str) -> Element:
    if element := find_element(name):
        return element
    raise LaunchError(f"values of type {name} cannot be passed from Python")


@cache
def element_of(dtype: np.dtype[Any]) -> Element:
    if not dtype.isnative or dtype.name not in BY_NUMPY_NAME:
        raise LaunchError(f"arrays of dtype {dtype} cannot be passed to a kernel")
    return BY_NUMPY_NAME[dtype.name]
