"""The value of one element, as a graph of expressions over loop counters.

Graphs are immutable and may be deep, so nothing here recurses.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from lowerdeck import ir
from lowerdeck.passes.codegen.index import Index


@dataclass(frozen=True, eq=False)
class Expr:
    type: ir.Type
    operands: tuple[Expr, ...]
    loops: frozenset[Loop] = field(init=False, repr=False)
    """The loops on whose counters the value depends."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "loops", self._free_loops())

    def _free_loops(self) -> frozenset[Loop]:
        return frozenset[Loop]().union(*(operand.loops for operand in self.operands))

    def over(self, operands: Sequence[Expr]) -> Self:
        """The same expression of other operands."""
        return self if tuple(operands) == self.operands else replace(self, operands=tuple(operands))


@dataclass(frozen=True, eq=False)
class Loop(Expr):
    """A counter that runs from zero up to a size that host code knows."""

    size: Index

    def _free_loops(self) -> frozenset[Loop]:
        return frozenset([self])


@dataclass(frozen=True)
class Number(Expr):
    number: int | float


@dataclass(frozen=True)
class Host(Expr):
    """A value of the host function."""

    value: ir.Value


@dataclass(frozen=True)
class Element(Expr):
    """What a buffer holds before the kernel runs. The operands are the subscripts."""

    buffer: ir.Value
    location: ir.Location = field(compare=False)
    gathered: bool = False
    """Whether a body chose the subscripts, so that a loop need not cover its whole axis."""


@dataclass(frozen=True, eq=False)
class Apply(Expr):
    """An op with one result, no region and no effect."""

    name: str
    attributes: tuple[tuple[str, ir.Attribute], ...]
    location: ir.Location


@dataclass(frozen=True, eq=False)
class Compare(Expr):
    """An `arith.cmpi` or `arith.cmpf`."""

    predicate: str
    location: ir.Location


@dataclass(frozen=True, eq=False)
class Coordinate(Expr):
    """One of the row-major coordinates that the operand, a loop, stands for."""

    sizes: tuple[Index, ...]
    axis: int


@dataclass(frozen=True, eq=False)
class Opaque(Expr):
    """One result of a copy of any other op. The operands stand for the values in `inputs`."""

    op: ir.Operation
    inputs: tuple[ir.Value, ...]
    result: int | None


@dataclass(frozen=True, eq=False)
class Reduce(Expr):
    """The first operand, combined in any order over the loops that are the other operands."""

    combiner: str

    @property
    def term(self) -> Expr:
        return self.operands[0]

    def _free_loops(self) -> frozenset[Loop]:
        return self.term.loops.difference(self.operands[1:])


_E = TypeVar("_E", bound=Expr)


def number(value: int | float, type_: ir.Type | None = None) -> Number:
    return Number(ir.IndexType.get() if type_ is None else type_, (), value)


def host(value: ir.Value) -> Host:
    return Host(value.type, (), value)


def extent(size: Index) -> Expr:
    return host(size.raw) if size.static is None else number(size.static)


def counter(size: Index) -> Expr:
    """A new loop, or the number zero where it would run once."""
    return number(0) if size == 1 else Loop(ir.IndexType.get(), (), size)


def element(buffer: ir.Value, subscripts: Iterable[Expr]) -> Element:
    return Element(buffer.type.element_type, tuple(subscripts), buffer, ir.Location.current)


def apply(name: str, *operands: Expr, type_: ir.Type | None = None) -> Apply:
    """An op whose result has the type of its last operand, unless `type_` is given."""
    result_type = operands[-1].type if type_ is None else type_
    return Apply(result_type, operands, name, (), ir.Location.current)


def compare(predicate: str, lhs: Expr, rhs: Expr) -> Compare:
    return Compare(ir.IntegerType.get_signless(1), (lhs, rhs), predicate, ir.Location.current)


def select(condition: Expr, if_true: Expr, if_false: Expr) -> Apply:
    return apply("arith.select", condition, if_true, if_false)


def is_op(expr: Expr, *names: str) -> bool:
    return isinstance(expr, Apply) and expr.name in names


def postorder(roots: Iterable[Expr], skip: Container[Expr] = ()) -> list[Expr]:
    """Each expression under `roots` once, after its operands, without entering `skip`."""
    ordered: list[Expr] = []
    seen: set[Expr] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        expr, expanded = stack.pop()
        if expanded:
            ordered.append(expr)
        elif expr not in seen and expr not in skip:
            seen.add(expr)
            stack.append((expr, True))
            stack += ((operand, False) for operand in reversed(expr.operands))
    return ordered


def find(roots: Iterable[Expr], kind: type[_E], skip: Container[Expr] = ()) -> list[_E]:
    return [expr for expr in postorder(roots, skip) if isinstance(expr, kind)]


def rewrite(roots: Sequence[Expr], change: Callable[[Expr, list[Expr]], Expr]) -> list[Expr]:
    """Rebuilds `roots` from the leaves up. `change` takes an old node and its new operands."""
    rebuilt: dict[Expr, Expr] = {}
    for expr in postorder(roots):
        rebuilt[expr] = change(expr, [rebuilt[operand] for operand in expr.operands])
    return [rebuilt[root] for root in roots]


def substitution(replacements: Mapping[_E, Expr]) -> Callable[[Expr, list[Expr]], Expr]:
    """The `change` for `rewrite` that swaps some expressions for others."""
    swaps: dict[Expr, Expr] = dict(replacements.items())
    return lambda expr, operands: swaps.get(expr) or expr.over(operands)
