"""Upstream's calling convention, between the engine's values and the runtime's."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from lowerdeck import ir
from lowerdeck.runtime.elements import Element, find_element, get_element
from lowerdeck.runtime.view import View
from lowerdeck.simulator.memory import Memory

_WORD = 8


@dataclass(frozen=True)
class ValueType:
    kind: Literal["scalar", "ranked", "unranked"]
    element: str
    rank: int = 0


@dataclass(frozen=True)
class Memref:
    view: View
    allocated: int
    """The pointer that `free` takes."""


def value_type(type_: ir.Type) -> ValueType:
    if isinstance(type_, ir.MemRefType):
        return ValueType("ranked", str(type_.element_type), type_.rank)
    if isinstance(type_, ir.UnrankedMemRefType):
        return ValueType("unranked", str(type_.element_type))
    return ValueType("scalar", str(type_))


def unpack(types: Sequence[ValueType], words: Sequence[Any], memory: Memory) -> list[Any]:
    """Numbers and `Memref`s, from arguments or from flattened results."""
    remaining = iter(words)
    return [_unpack(type_, remaining, memory) for type_ in types]


def flatten(value: Any) -> list[Any]:
    return [word for part in value for word in flatten(part)] if type(value) is tuple else [value]


def descriptor(view: View) -> list[int]:
    base = view.address - view.offset * view.element_size
    return [base, base, view.offset, *view.shape, *view.strides]


def scalar_word(type_: ValueType, value: Any) -> Any:
    element = get_element(type_.element)
    if element.kind == "complex":
        return value.real, value.imag
    # The LLVM dialect has no 8-bit floats, and holds their bits in integers.
    return element.encode(value)[0] if element.kind == "float" and element.size == 1 else value


def _unpack(type_: ValueType, words: Iterator[Any], memory: Memory) -> Any:
    if type_.kind == "scalar":
        return _scalar(type_, words)
    rank = type_.rank
    if type_.kind == "unranked":
        rank = next(words)
        count = 3 + 2 * rank
        words = iter(struct.unpack(f"<{count}Q", memory.view(next(words), count * _WORD).data))
    signed = get_element("i64").wrap
    allocated, aligned, offset, *rest = (signed(next(words)) for _ in range(3 + 2 * rank))
    address = aligned + offset * get_element(type_.element).size
    view = View(address, type_.element, tuple(rest[:rank]), tuple(rest[rank:]), True, offset)
    return Memref(view, allocated)


def _scalar(type_: ValueType, words: Iterator[Any]) -> Any:
    element, word = find_element(type_.element), next(words)
    if element is None:
        return word
    if element.kind == "complex":
        parts = word if type(word) is tuple else (word, next(words))
        return complex(*parts)
    if element.lanes:
        return tuple(map(_number, element.lanes, word))
    return _number(element, word)


def _number(element: Element, word: int | float) -> Any:
    """The engine's integers are unsigned, and may hold the bits of a small float."""
    return element.decode(word.to_bytes(element.size, "little")) if type(word) is int else word
