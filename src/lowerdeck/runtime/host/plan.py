"""A host function as plain data: steps that read and write numbered registers."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck.errors import Diagnostic, SourceLocation
from lowerdeck.runtime.device import LocatedError
from lowerdeck.runtime.spec import Parameter

SHAPE_OPERANDS = 10
"""A launch's operands start with its grid, block, cluster (zeros for none) and workgroup bytes."""


@dataclass(frozen=True)
class Step:
    """One op. Its static sizes, strides and offsets are operands too, in constant registers."""

    op: str
    operands: tuple[int, ...] = ()
    results: tuple[int, ...] = ()
    element: str = ""
    """The type of the result, or of its elements."""
    source: str = ""
    """The type of the first operand, where that is a scalar."""
    text: str = ""
    """A symbol, a predicate or a message."""
    numbers: tuple[int, ...] = ()
    """What a view does with each axis, an allocation's alignment, or a launch's planned bytes."""
    blocks: tuple[Block, ...] = ()
    location: SourceLocation | None = None

    def failure(self, message: str) -> LocatedError:
        return LocatedError(Diagnostic("error", self.location, message))


@dataclass(frozen=True)
class Block:
    arguments: tuple[int, ...] = ()
    steps: tuple[Step, ...] = ()
    results: tuple[int, ...] = ()


@dataclass(frozen=True)
class Global:
    name: str
    element: str
    shape: tuple[int, ...]
    constant: bool
    content: bytes
    """Every element, or one that they all equal."""


@dataclass(frozen=True)
class HostFunction:
    name: str
    parameters: tuple[Parameter, ...]
    results: tuple[Parameter, ...]
    body: Block | None = None
    """None where the function does more than steps can say. The simulator's engine runs those."""
    registers: tuple[int | float | None, ...] = ()
    """The value that each register starts with."""
    globals: tuple[Global, ...] = ()
