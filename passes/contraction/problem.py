"""What a front end says of a contraction."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from lowerdeck import ir
from lowerdeck.passes.codegen.index import IndexLike
from lowerdeck.passes.codegen.kernel import Kernel

Epilogue: TypeAlias = "Callable[[Kernel, Mapping[int, ir.Value], ir.Value], Sequence[ir.Value]]"
"""Turns a finished sum into one value for each output, given the index of each parallel loop.

The sum is a scalar, or a vector along the outputs' last dimension. It is wholly in bounds.
"""


@dataclass(frozen=True)
class Operand:
    memref: ir.Value
    """A value of the host function."""
    indices: tuple[Mapping[int, int], ...]
    """For each dimension, the loops whose weighted sum indexes it, with their weights."""

    @property
    def loops(self) -> list[int]:
        """Outermost first."""
        return [loop for index in self.indices for loop in index]

    def dimension_of(self, loop: int) -> int | None:
        """The dimension that steps by one with `loop`, if no other dimension moves with it."""
        moved = [number for number, index in enumerate(self.indices) if loop in index]
        return moved[0] if len(moved) == 1 and self.indices[moved[0]][loop] == 1 else None

    def own_dimension(self, loop: int) -> int | None:
        """`dimension_of(loop)`, if no other loop indexes that dimension."""
        number = self.dimension_of(loop)
        return number if number is not None and len(self.indices[number]) == 1 else None


@dataclass(frozen=True)
class Contraction:
    """The sum of `lhs * rhs` from zero, over the loops that no output has."""

    name: str
    location: ir.Location
    sizes: tuple[IndexLike, ...]
    """Of each loop, as numbers or host values."""
    lhs: Operand
    rhs: Operand
    accumulator: ir.Type
    """What both operands, which are floats or signed integers of one type, are extended to."""
    outputs: tuple[Operand, ...]
    """All are indexed by the same permutation of the parallel loops."""
    epilogue: Epilogue
    epilogue_reads: tuple[ir.Value, ...] = ()
    """The host memrefs that the epilogue reads a vector of, along their last dimension.

    Whenever the sum is a vector, such a read is aligned to its size, or to 16 bytes if larger.
    """

    @property
    def element(self) -> ir.Type:
        return self.lhs.memref.type.element_type
