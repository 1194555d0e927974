"""What a launcher needs to know of a kernel, as plain data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Dim3 = tuple[int, int, int]

Quantity = Literal[
    "address", "base", "overlaps", "value", "offset", "size", "stride", "largest",
    "grid", "block", "extent", "threads",
]  # fmt: skip
Relation = Literal["multiple_of", "equals", "at_most", "at_least", "below", "pays_from"]
"""`below` is unsigned: it also asks that the quantity is not negative. `pays_from` is `at_least`,
where the entry would be right without it, but slower than the next."""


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
    in_workgroup_memory: bool = False


@dataclass(frozen=True)
class Precondition:
    """`quantity relation bound`, about the launch as its author wrote it.

    | Quantity | Meaning |
    |---|---|
    | `address` | Byte address of a memref's first element |
    | `base` | The aligned pointer in its descriptor, which is `offset` elements earlier |
    | `overlaps` | 1 if a memref shares a byte with another, and either may be written; else 0 |
    | `value` | An integer argument, read as signed |
    | `offset`, `size`, `stride` | Those in a memref's descriptor; the last two along `axis` |
    | `largest` | The most of those and of the elements up to its end; -1 if any is negative |
    | `grid`, `block` | The launch shape along `axis` |
    | `extent` | Grid times block along `axis` |
    | `threads` | All threads of the launch |

    `address` and `base` go with `multiple_of` alone, and `overlaps` with `equals` 0.
    """

    quantity: Quantity
    relation: Relation
    bound: int
    argument: int = 0
    axis: int = 0

    @property
    def is_advice(self) -> bool:
        """Whether it says when an entry pays, rather than when it is right."""
        return self.quantity == "threads" or self.relation == "pays_from"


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
    packing: Dim3 = (1, 1, 1)
    """How many divided blocks stand side by side in one launched block."""
    takes_grid: bool = False
    """Whether six more `index` arguments receive the grid and block as their author wrote them."""

    def remap(self, grid: Dim3, block: Dim3) -> tuple[Dim3, Dim3]:
        """The grid and block that this entry is launched with."""
        x, y, z = (-(-size // part) for size, part in zip(grid, self.grid_divisor, strict=True))
        wide, high, deep = self.packing
        # Where over an eighth of a narrow grid would idle, rows are packed instead.
        while self.packing[1] == 1 and wide > 1 and y > high and -x % wide * 8 > x:
            wide, high = wide // 2, high * 2
        rest = [size // part for size, part in zip(block, self.block_divisor, strict=True)]
        return (
            (-(-x // wide), -(-y // high), -(-z // deep)),
            (rest[0] * wide, rest[1] * high, rest[2] * deep),
        )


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
    persistent: bool = False
    """Whether its blocks loop over the work, so that a grid with fewer along x does all of it."""

    @property
    def symbol(self) -> str:
        """`module::entry`, as host code launches it."""
        return f"{self.module}::{self.entries[-1].symbol}"
