"""What a launcher needs to know of a kernel, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Dim3 = tuple[int, int, int]

Quantity = Literal["address", "size", "stride", "span", "overlaps", "value", "grid", "block"]
Relation = Literal["multiple_of", "equals", "at_most", "at_least"]


@dataclass(frozen=True)
class Parameter:
    """A kernel argument. Sizes, strides and the offset count elements; None means dynamic."""

    name: str
    kind: Literal["memref", "scalar", "other"]
    type: str
    """The whole type, as MLIR prints it."""
    element: str
    """The element type of a memref, or the type itself."""
    shape: tuple[int | None, ...] = ()
    strides: tuple[int | None, ...] | None = None
    """None for the identity layout: dense rows, and no offset."""
    offset: int | None = 0
    written: bool = True
    """False where the kernel is known never to write through it."""


@dataclass(frozen=True)
class Precondition:
    """`quantity relation bound`, about the launch as its author wrote it.

    | Quantity | Meaning |
    |---|---|
    | `address` | Byte address of a memref's first element |
    | `size`, `stride` | Those of a memref along `axis`, in elements |
    | `span` | Elements from a memref's base pointer to the end of its last one |
    | `overlaps` | 1 if a memref shares a byte with another, and either may be written; else 0 |
    | `value` | An integer argument |
    | `grid`, `block` | The launch shape along `axis` |
    """

    quantity: Quantity
    relation: Relation
    bound: int
    argument: int = 0
    axis: int = 0


@dataclass(frozen=True)
class Entry:
    """One compiled form of a kernel, for the launches that meet its preconditions."""

    symbol: str
    shared_bytes: int = 0
    """Planned workgroup memory. The user's dynamic memory follows it."""
    preconditions: tuple[Precondition, ...] = ()
    grid_divisor: Dim3 = (1, 1, 1)
    """The launcher divides the grid by this, rounding up."""
    block_divisor: Dim3 = (1, 1, 1)
    """The launcher divides the block by this; a precondition makes that exact."""
    takes_grid: bool = False
    """Whether three more `index` arguments receive the grid as its author wrote it."""


@dataclass(frozen=True)
class KernelSpec:
    module: str
    name: str
    """The names of the `gpu.module` and the kernel in the source."""
    parameters: tuple[Parameter, ...]
    entries: tuple[Entry, ...]
    """In order of preference. The last is the general entry."""
    known_block: Dim3 | None = None
    known_grid: Dim3 | None = None
    bare_pointers: bool = False
