"""A loop nest: the work of one or more linalg ops that becomes one kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from lowerdeck import ir
from lowerdeck.passes.linalg import expr
from lowerdeck.passes.linalg.expr import Element, Expr, Host, Loop, Reduce


@dataclass(frozen=True)
class Store:
    target: Element
    value: Expr


@dataclass(frozen=True, eq=False)
class Nest:
    """Each `Reduce` runs over all of `reduced`. A store spans `parallel`, or every loop."""

    parallel: tuple[Loop, ...]
    reduced: tuple[Loop, ...]
    stores: tuple[Store, ...]
    location: ir.Location
    ordered: bool = False
    """Whether one thread must step through `reduced` in order, and store at each step."""
    effects: tuple[Expr, ...] = ()
    """What each step of an ordered nest evaluates, in order, before its stores."""
    requests: tuple[ir.Operation, ...] = ()
    """The ops in the nest that ask for a schedule."""

    @property
    def loops(self) -> tuple[Loop, ...]:
        return self.parallel + self.reduced

    @property
    def values(self) -> list[Expr]:
        return [*self.effects, *(store.value for store in self.stores)]

    @property
    def targets(self) -> list[Element]:
        return [store.target for store in self.stores]

    @cached_property
    def nodes(self) -> list[Expr]:
        """Everything that the nest computes, operands first."""
        subscripts = [subscript for target in self.targets for subscript in target.operands]
        return expr.postorder([*self.values, *subscripts])

    @cached_property
    def loads(self) -> list[Element]:
        return [node for node in self.nodes if isinstance(node, Element)]

    @cached_property
    def reductions(self) -> list[Reduce]:
        return [node for node in self.nodes if isinstance(node, Reduce)]

    @property
    def accesses(self) -> list[Element]:
        return [*self.targets, *self.loads]

    @cached_property
    def captured_buffers(self) -> list[ir.Value]:
        """The buffers that opaque ops use in ways unknown."""
        return [n.value for n in self.nodes if isinstance(n, Host) and ir.is_memref(n.type)]

    @cached_property
    def reads(self) -> set[ir.Value]:
        return {*(load.buffer for load in self.loads), *self.captured_buffers}

    @cached_property
    def writes(self) -> set[ir.Value]:
        opaque = self.captured_buffers if self.effects else []
        return {*(target.buffer for target in self.targets), *opaque}

    @property
    def updates_in_place(self) -> bool:
        return not set(self.loads).isdisjoint(self.targets)

    def spans_reduced(self, value: Expr) -> bool:
        return not value.loops.isdisjoint(self.reduced)

    def rewritten(self, change: Callable[[Expr, list[Expr]], Expr]) -> Nest:
        """The nest with `change` applied to its values and to the targets of its stores."""
        rebuilt = iter(expr.rewrite([*self.values, *self.targets], change))
        effects = tuple(next(rebuilt) for _ in self.effects)
        values = [next(rebuilt) for _ in self.stores]
        stores = tuple(Store(cast(Element, next(rebuilt)), value) for value in values)
        return replace(self, stores=stores, effects=effects)


def loops_among(counters: Iterable[Expr]) -> tuple[Loop, ...]:
    return tuple(counter for counter in counters if isinstance(counter, Loop))


def assignment(target: Element, value: Expr, reduced: Iterable[Expr] = ()) -> Nest:
    """The nest for `target = value`, where each subscript of `target` is a counter."""
    stores = (Store(target, value),)
    return Nest(loops_among(target.operands), loops_among(reduced), stores, ir.Location.current)
