"""Sets of execution paths, as binary decision diagrams over the outcomes of branches.

Equal conditions are one object, so `is` compares them. The newest variable sits at the top of a
diagram, which makes extending a path by one more branch a constant-time step.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

_RELATIONS = {"eq": operator.eq, "lt": operator.lt, "gt": operator.gt}
_OPPOSITES = {"ne": "eq", "ge": "lt", "le": "gt"}
_MIRRORED = {"eq": "eq", "lt": "gt", "gt": "lt"}


class TooComplexError(Exception):
    """The analysis of a function would no longer be linear in its size."""


@dataclass(frozen=True)
class Comparison:
    """`lhs` against `rhs`, each an int or a token that stands for an unknown one."""

    relation: str
    is_unsigned: bool
    lhs: Hashable
    rhs: Hashable

    @property
    def subject(self) -> Hashable:
        """What is measured against `bound`: a number, or the difference of two."""
        return self.is_unsigned, self.lhs, None if isinstance(self.rhs, int) else self.rhs

    @property
    def bound(self) -> int:
        return self.rhs if isinstance(self.rhs, int) else 0


@dataclass(eq=False)
class Variable:
    logic: Logic
    order: int
    comparison: Comparison | None
    ruled_out: list[Condition] = field(default_factory=list)


class Condition:
    """`high` where `variable` holds and `low` elsewhere. Combine with `&`, `|`, `-` and `~`."""

    __slots__ = ("high", "low", "order", "variable")
    variable: Variable
    high: Condition
    low: Condition

    def __init__(self) -> None:
        self.order = -1

    def __and__(self, other: Condition) -> Condition:
        return self.choose(other, NEVER)

    def __or__(self, other: Condition) -> Condition:
        return self.choose(ALWAYS, other)

    def __sub__(self, other: Condition) -> Condition:
        return NEVER if self is other else other.choose(NEVER, self)

    def __invert__(self) -> Condition:
        return self.choose(NEVER, ALWAYS)

    @property
    def is_constant(self) -> bool:
        return self.order < 0

    def choose(self, then: Condition, otherwise: Condition) -> Condition:
        then = ALWAYS if then is self else then
        otherwise = NEVER if otherwise is self else otherwise
        if self is ALWAYS or then is otherwise:
            return then
        if self is NEVER:
            return otherwise
        if then is ALWAYS and otherwise is NEVER:
            return self
        logic, key = self.variable.logic, (self, then, otherwise)
        if key not in logic.computed:
            top = max(key, key=_order).variable
            high, low = zip(*(part.split(top) for part in key), strict=True)
            logic.computed[key] = logic.node(top, Condition.choose(*high), Condition.choose(*low))
        return logic.computed[key]

    def given(self, known: Condition) -> Condition:
        """A condition that agrees with this one wherever `known` holds, and is usually simpler."""
        if self.is_constant or known.is_constant:
            return self
        if self is known:
            return ALWAYS
        logic, key = self.variable.logic, (self, known)
        if key not in logic.computed:
            high, low = known.split(self.variable)
            if known.order > self.order:
                simpler = self.given(known.high | known.low)
            elif high is NEVER:
                simpler = self.low.given(low)
            elif low is NEVER:
                simpler = self.high.given(high)
            else:
                simpler = logic.node(self.variable, self.high.given(high), self.low.given(low))
            logic.computed[key] = simpler
        return logic.computed[key]

    def split(self, top: Variable) -> tuple[Condition, Condition]:
        return (self.high, self.low) if self.order == top.order else (self, self)

    def variables(self) -> list[Variable]:
        """Those that the condition depends on, oldest first."""
        seen, waiting = set(), [self]
        while waiting:
            node = waiting.pop()
            if not node.is_constant and node not in seen:
                seen.add(node)
                waiting += (node.high, node.low)
        return sorted({node.variable for node in seen}, key=_order)

    def feasible(self) -> Condition:
        """Without the paths that were ruled out, or on which comparisons contradict each other."""
        remaining = self
        by_subject: dict[Hashable, dict[Variable, Comparison]] = defaultdict(dict)
        for variable in self.variables():
            for paths in variable.ruled_out:
                remaining -= paths
            if variable.comparison:
                by_subject[variable.comparison.subject][variable] = variable.comparison
        for comparisons in by_subject.values():
            if len(comparisons) > 1:
                remaining &= _consistent(comparisons)
        return remaining

    def is_possible(self) -> bool:
        return self is not NEVER and self.feasible() is not NEVER

    def rule_out(self) -> None:
        for variable in self.variables():
            variable.ruled_out.append(self)

    def example(self) -> set[Variable]:
        """The variables that hold on one of the condition's paths."""
        holding, node = set(), self.feasible()
        while not node.is_constant:
            if node.low is NEVER:
                holding.add(node.variable)
            node = node.high if node.low is NEVER else node.low
        return holding

    def includes(self, example: set[Variable]) -> bool:
        node = self
        while not node.is_constant:
            node = node.high if node.variable in example else node.low
        return node is ALWAYS

    def substitute(
        self, replace: Callable[[Variable], Condition], done: dict[Condition, Condition]
    ) -> Condition:
        if not self.is_constant and self not in done:
            high, low = self.high.substitute(replace, done), self.low.substitute(replace, done)
            done[self] = replace(self.variable).choose(high, low)
        return done.get(self, self)


NEVER = Condition()
ALWAYS = Condition()
_order = operator.attrgetter("order")


def any_of(conditions: Iterable[Condition]) -> Condition:
    union = NEVER
    for condition in conditions:
        union |= condition
    return union


def _consistent(comparisons: dict[Variable, Comparison]) -> Condition:
    """The outcomes that comparisons of one subject can have together."""
    outcomes = NEVER
    for number in {test.bound + step for test in comparisons.values() for step in (-1, 0, 1)}:
        outcome = ALWAYS
        for variable, test in comparisons.items():
            holds = _RELATIONS[test.relation](number, test.bound)
            outcome = variable.logic.node(
                variable, *((outcome, NEVER) if holds else (NEVER, outcome))
            )
        outcomes |= outcome
    return outcomes


class Logic:
    """The variables and diagrams of one function."""

    def __init__(self, budget: int) -> None:
        self.variable_count = 0
        self.computed: dict[tuple[Condition, ...], Condition] = {}
        self._budget = budget
        self._nodes: dict[tuple[Variable, Condition, Condition], Condition] = {}
        self._comparisons: dict[Comparison, Condition] = {}

    def node(self, variable: Variable, high: Condition, low: Condition) -> Condition:
        if len(self.computed) > self._budget:
            raise TooComplexError
        if high is low:
            return high
        if (node := self._nodes.get((variable, high, low))) is None:
            node = self._nodes[variable, high, low] = Condition()
            node.variable, node.order, node.high, node.low = variable, variable.order, high, low
        return node

    def unknown(self, comparison: Comparison | None = None) -> Condition:
        self.variable_count += 1
        return self.node(Variable(self, self.variable_count, comparison), ALWAYS, NEVER)

    def compare(self, relation: str, lhs: Hashable, rhs: Hashable, is_unsigned: bool) -> Condition:
        """`relation` is eq, ne, lt, le, gt or ge. The same question gets the same condition."""
        if relation in _OPPOSITES:
            return ~self.compare(_OPPOSITES[relation], lhs, rhs, is_unsigned)
        if is_unsigned:
            lhs, rhs = (side % 2**64 if isinstance(side, int) else side for side in (lhs, rhs))
        if lhs == rhs:
            return ALWAYS if relation == "eq" else NEVER
        if isinstance(lhs, int) and isinstance(rhs, int):
            return ALWAYS if _RELATIONS[relation](lhs, rhs) else NEVER
        comparison = Comparison(relation, is_unsigned, lhs, rhs)
        if isinstance(lhs, int) or (not isinstance(rhs, int) and id(lhs) > id(rhs)):
            comparison = Comparison(_MIRRORED[relation], is_unsigned, rhs, lhs)
        if comparison not in self._comparisons:
            self._comparisons[comparison] = self.unknown(comparison)
        return self._comparisons[comparison]
