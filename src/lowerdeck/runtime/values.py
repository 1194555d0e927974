"""Values as a command line gives them: `@x.npy`, `4x8xf32=1.5`, `3xi32=1,2,3`, `4x8xf32=random`."""

from __future__ import annotations

import io
import math
import os
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lowerdeck.errors import CommandLineError, FileError, unknown_name
from lowerdeck.files import StrPath, read_bytes, write_atomically
from lowerdeck.runtime.elements import ELEMENTS, Element, element_of, find_element

Array = NDArray[Any]

RANDOM = "random"
RANDOM_INTEGERS = 100
"""Random integers lie from 0 up to this, and random floats from -1 up to 1."""

_MAX_RANK = 32
_TYPE = re.compile(r"((?:[0-9]{1,18}x)*)(.+)", re.DOTALL)
_SEPARATORS = re.compile(r"[\s,\[\]]+")
_PRINTED_ELEMENTS = 256


def parse_value(
    text: str,
    random: np.random.Generator,
    element: Element | None = None,
    shape: tuple[int, ...] | None = None,
) -> Array:
    """A scalar is an array of rank 0. `element` and `shape` stand in for a missing type."""
    if text.startswith("@"):
        return load_array(text[1:], element)
    type_, separator, content = text.rpartition("=")
    try:
        if separator:
            shape, element = _parse_type(type_)
        elif element is None or shape is None:
            raise ValueError("give its type too, as in 4x8xf32=1.5, or a file, as in @x.npy")
        return make_array(shape, element, content, random)
    except ValueError as error:
        raise CommandLineError(f"cannot read the value {text[:60]!r}: {error}") from None


def make_array(
    shape: tuple[int, ...], element: Element, content: str, random: np.random.Generator
) -> Array:
    """Raises `ValueError` with the reason."""
    if element.lanes:
        shape, element = (*shape, len(element.lanes)), element.lanes[0]
    count = math.prod(shape)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if len(shape) > _MAX_RANK or count * element.size > memory:
        raise ValueError("the array is too large for this machine")
    try:
        array = aligned_empty(shape, element.dtype)
        if content.strip() == RANDOM:
            array[...] = _random_values(shape, element, random)
            return array
        words = [word for word in _SEPARATORS.split(content) if word]
        if len(words) not in (1, count):
            raise ValueError(f"expected one number, {count} numbers or {RANDOM!r}")
        values = np.frombuffer(b"".join(_encode(word, element) for word in words), element.dtype)
        array[...] = values[0] if len(words) == 1 else values.reshape(shape)
    except MemoryError:
        raise ValueError("the array is too large for this machine") from None
    return array


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any], alignment: int = 256) -> Array:
    """Aligned as on a GPU, so that the choice of entry does not vary from run to run."""
    size = math.prod(shape) * dtype.itemsize
    storage = np.empty(size + alignment, np.uint8)
    return storage[-storage.ctypes.data % alignment :][:size].view(dtype).reshape(shape)


def load_array(path: StrPath, element: Element | None = None) -> Array:
    """`.npy` files keep bf16 and fp8 as raw bytes, so those take their type from `element`."""
    data = read_bytes(path)
    try:
        stored = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # NumPy evaluates the header, and lets any error through.
        raise FileError(f"{os.fspath(path)} is not a NumPy array file: {error}") from None
    if element and stored.dtype.kind == "V" and stored.itemsize == element.size:
        stored = stored.view(element.dtype)
    array = aligned_empty(stored.shape, element_of(stored.dtype.newbyteorder("=")).dtype)
    array[...] = stored
    return array


def save_array(path: StrPath, array: Array) -> None:
    file = io.BytesIO()
    is_standard = array.dtype.type.__module__ == "numpy"
    np.save(file, array if is_standard else array.view(f"V{array.itemsize}"), allow_pickle=False)
    write_atomically(path, file.getvalue())


def format_value(array: Array, *, whole: bool = False) -> str:
    """In the syntax that `parse_value` reads. Unless `whole`, a long array loses its middle."""
    content = np.array2string(
        array,
        max_line_width=100,
        threshold=array.size if whole else _PRINTED_ELEMENTS,
        formatter={"all": lambda item: str(item).lower()},
    )
    separator = "=\n" if "\n" in content else "="
    return f"{describe_type(array)}{separator}{content}"


def describe_type(array: Array) -> str:
    name = (
        f"{array.itemsize} bytes" if array.dtype.type is np.void else element_of(array.dtype).name
    )
    return "x".join([*map(str, array.shape), name])


def _parse_type(text: str) -> tuple[tuple[int, ...], Element]:
    parts = _TYPE.fullmatch(text.strip())
    element = find_element(parts[2]) if parts else None
    if parts is None or element is None:
        raise ValueError(unknown_name("element type", parts[2] if parts else text, ELEMENTS))
    return tuple(map(int, parts[1].split("x")[:-1])), element


def _encode(word: str, element: Element) -> bytes:
    try:
        if element.kind != "integer":
            return element.encode(complex(word) if element.kind == "complex" else float(word))
        truth = {"false": 0, "true": 1}
        return element.encode(
            truth[word] if word in truth else int(word, 16 if "x" in word else 10)
        )
    except (ValueError, OverflowError):
        raise ValueError(f"{word[:30]!r} is not a value of type {element.name}") from None


def _random_values(shape: tuple[int, ...], element: Element, random: np.random.Generator) -> Any:
    if element.kind == "integer":
        limit = min(RANDOM_INTEGERS, 1 << max(element.bits - 1, 1))
        return random.integers(limit, size=shape, dtype=np.uint8)
    values = random.random(shape, np.float64 if element.bits >= 64 else np.float32) * 2 - 1
    return values + 1j * random.uniform(-1, 1, shape) if element.kind == "complex" else values
