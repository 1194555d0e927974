"""Matrices whose elements are spread over the registers of a subgroup."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.findings import Fault, Finding
from lowerdeck.simulator.rounding import convert
from lowerdeck.simulator.subgroups import Subgroups
from lowerdeck.simulator.types import FLOATS, SMALL_FLOATS, Numeric, Type, integer
from lowerdeck.simulator.values import Array, Value, columns, from_bytes, signed, to_bytes

_FLOATS: dict[str, np.dtype[Any]] = FLOATS | {
    "tf32": FLOATS["f32"],
    "e4m3": SMALL_FLOATS["f8E4M3FN"],
    "e5m2": SMALL_FLOATS["f8E5M2"],
    "e2m3": SMALL_FLOATS["f6E2M3FN"],
    "e3m2": SMALL_FLOATS["f6E3M2FN"],
    "e2m1": SMALL_FLOATS["f4E2M1FN"],
    "e4m3fnuz": SMALL_FLOATS["f8E4M3FNUZ"],
    "e5m2fnuz": SMALL_FLOATS["f8E5M2FNUZ"],
}
_PACKED_BITS = {"e2m3": 6, "e3m2": 6, "e2m1": 4}
_TF32_BITS = np.uint32(0xFFFFE000)


@dataclass(frozen=True)
class Element:
    """A matrix's element type, by PTX's name: `f16`, `tf32`, `e4m3`, `s8`, `u4`."""

    name: str

    @cached_property
    def type(self) -> Numeric:
        if self.name in _PACKED_BITS:
            return integer(_PACKED_BITS[self.name])
        if self.name in _FLOATS:
            return Numeric(_FLOATS[self.name], 8 * _FLOATS[self.name].itemsize)
        if self.name[0] not in "su":
            raise NotImplementedError(f"elements of type {self.name}")
        return integer(int(self.name[1:]))

    def count_in(self, types: Sequence[Type]) -> int:
        return 8 * sum(type_.size for type_ in types) // self.type.bits

    def decode(self, image: Array) -> Array:
        """Rows of bytes as rows of doubles, which hold every element and product exactly."""
        type_ = self.type
        values = from_bytes(
            image, Numeric(type_.dtype, type_.bits, 8 * image.shape[1] // type_.bits)
        )
        if self.name in _PACKED_BITS:
            values = values.view(_FLOATS[self.name])
        if self.name == "tf32":
            values = (values.view(np.uint32) & _TF32_BITS).view(np.float32)
        doubles: Array = (signed(values, type_) if self.name[0] == "s" else values).astype(float)
        return doubles

    def encode(self, doubles: Array, *, saturates: bool = False) -> Array:
        if self.name in _FLOATS:
            return to_bytes(convert(doubles, self.type.dtype), self.type)
        limits = np.iinfo(np.int32)
        whole = np.clip(doubles, limits.min, limits.max) if saturates else doubles
        return to_bytes(whole.astype(np.int64).astype(np.uint32), self.type)


def register_image(values: Sequence[Value], types: Sequence[Type]) -> Array:
    """The bytes of consecutive registers."""
    return columns([to_bytes(value, type_) for value, type_ in zip(values, types, strict=True)])


@dataclass(frozen=True)
class Layout:
    """The row and the column of each of a lane's elements, indexed by lane and element."""

    rows: Array
    columns: Array

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int(self.rows.max()) + 1, int(self.columns.max()) + 1

    @cached_property
    def _places(self) -> Array:
        places: Array = self.rows * self.shape[1] + self.columns
        return places

    @cached_property
    def _holders(self) -> Array:
        return np.unique(self._places, return_index=True)[1].reshape(self.shape)

    def assemble(self, subgroups: Subgroups, elements: Array) -> Array:
        """A matrix for each subgroup."""
        return subgroups.table(elements).reshape(subgroups.count, -1).take(self._holders, axis=1)

    def distribute(self, subgroups: Subgroups, matrices: Array) -> Array:
        return subgroups.rows(matrices.reshape(subgroups.count, -1).take(self._places, axis=1))


def whole_subgroups(threads: Threads) -> Subgroups:
    """Matrix instructions need every lane."""
    subgroups = Subgroups(threads)
    if not subgroups.are_full:
        sizes = np.bincount(subgroups.index)
        action = (
            f"reaches a matrix instruction in a group of {sizes.min()} of {subgroups.size} lanes"
        )
        event = threads.event(int(subgroups.first_rows[sizes.argmin()]), action)
        raise Fault(Finding("divergent-barrier", event))
    return subgroups


@dataclass(frozen=True)
class Product:
    """`a @ b.T + c`, summed in double precision. Rows may hold several independent `blocks`."""

    a: Layout
    b: Layout
    c: Layout
    blocks: int = 1

    def __call__(self, threads: Threads, a: Array, b: Array, c: Array) -> Array:
        subgroups = whole_subgroups(threads)
        shape = (subgroups.count * self.blocks, -1, self.a.shape[1])
        left = self.a.assemble(subgroups, a).reshape(shape)
        right = self.b.assemble(subgroups, b).reshape(shape)
        total: Array = c + self.c.distribute(subgroups, left @ right.mT)
        return total
