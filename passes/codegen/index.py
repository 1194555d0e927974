"""Arithmetic on sizes and positions, which builds ops only for what is not known yet."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import TypeAlias

from lowerdeck import ir
from lowerdeck.ir import build

IndexLike: TypeAlias = "Index | int | ir.Value"


class Index:
    """A non-negative number or `index` value. Ops go to the current insertion point."""

    __slots__ = ("raw",)

    def __init__(self, source: IndexLike) -> None:
        self.raw: int | ir.Value = source.raw if isinstance(source, Index) else source

    @property
    def static(self) -> int | None:
        return self.raw if isinstance(self.raw, int) else None

    @property
    def value(self) -> ir.Value:
        return build.as_value(self.raw)

    def __eq__(self, other: object) -> bool:
        """Whether both are the same number or the same SSA value. It builds nothing."""
        theirs = Index(other).raw
        return isinstance(self.raw, int) == isinstance(theirs, int) and bool(self.raw == theirs)

    def __hash__(self) -> int:
        return hash(self.raw)

    def __add__(self, other: IndexLike) -> Index:
        if self == 0:
            return Index(other)
        return self._combine("addi", operator.add, other, identity=0)

    def __sub__(self, other: IndexLike) -> Index:
        return self._combine("subi", operator.sub, other, identity=0)

    def __mul__(self, other: IndexLike) -> Index:
        if self == 0 or Index(other) == 0:
            return Index(0)
        if self == 1:
            return Index(other)
        return self._combine("muli", operator.mul, other, identity=1)

    def __floordiv__(self, other: IndexLike) -> Index:
        return self._combine("divui", operator.floordiv, other, identity=1)

    def __mod__(self, other: IndexLike) -> Index:
        return Index(0) if Index(other) == 1 else self._combine("remui", operator.mod, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def ceildiv(self, other: IndexLike) -> Index:
        return (self + (Index(other) - 1)) // other

    def min(self, other: IndexLike) -> Index:
        return self._combine("minui", min, other)

    def max(self, other: IndexLike) -> Index:
        return self._combine("maxui", max, other, identity=0)

    def below(self, other: IndexLike) -> ir.Value:
        """The `i1` for `self < other`."""
        return build.compare("ult", self.raw, Index(other).raw)

    def equals(self, other: IndexLike) -> ir.Value:
        """The `i1` for `self == other`."""
        return build.compare("eq", self.raw, Index(other).raw)

    def _combine(
        self,
        name: str,
        fold: Callable[[int, int], int],
        other: IndexLike,
        identity: int | None = None,
    ) -> Index:
        right = Index(other)
        if self.static is not None and right.static is not None:
            return Index(fold(self.static, right.static))
        if identity is not None and right == identity:
            return self
        return Index(build.arith(name, self.raw, right.raw))


def product(factors: Iterable[IndexLike]) -> Index:
    return reduce(operator.mul, factors, Index(1))


def delinearize(position: IndexLike, sizes: Sequence[IndexLike]) -> list[Index]:
    """The row-major coordinates of `position`. Only the first can pass its size."""
    rest = Index(position)
    coordinates: list[Index] = []
    for size in reversed(sizes[1:]):
        coordinates.append(rest % size)
        rest //= size
    return [rest, *reversed(coordinates)] if sizes else []


def increment(coordinates: Sequence[Index], sizes: Sequence[Index]) -> list[Index]:
    """The row-major coordinates that follow `coordinates`, without a division."""
    carry, following = Index(1), []
    for coordinate, size in zip(coordinates[:0:-1], sizes[:0:-1], strict=True):
        moved = coordinate + carry
        wraps = moved.equals(size)
        following.append(Index(build.select(wraps, 0, moved.raw)))
        carry = Index(build.select(wraps, 1, 0))
    return [coordinates[0] + carry, *reversed(following)]
