"""The one state that stands for all paths through a function at once.

Nothing forks at a branch. Each effect is recorded with the paths on which it happens.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Logic,
    TooComplexError,
    Variable,
)
from lowerdeck.analysis.ownership.model import (
    Abstract,
    Address,
    Allocation,
    Event,
    History,
    Opaque,
    Owner,
    Place,
    Reference,
    T,
    Token,
    is_buffer,
)

_BASE_BUDGET = 200_000
_BUDGET_PER_OP = 50


@dataclass(frozen=True)
class Decision:
    """One way out of a branch, for the notes that describe a path."""

    time: int
    paths: Condition
    op: ir.Operation
    description: str


@dataclass(frozen=True)
class Misuse:
    op: ir.Operation
    message: str
    allocation: Allocation
    paths: Condition


@dataclass(frozen=True)
class Iteration:
    """The run through a structured loop's body that is under way."""

    start: int
    older_variables: int


class State:
    def __init__(self, function: ir.Operation, op_count: int) -> None:
        self._budget = _BASE_BUDGET + _BUDGET_PER_OP * op_count
        self.function = function
        self.logic = Logic(self._budget)
        self.path = ALWAYS
        self.time = 0
        self.place = Place(None, function, None)
        self.iteration = Iteration(0, 0)
        self.redefining = False
        """Set inside an unstructured loop, whose values stay visible after it."""
        self.values: dict[ir.Value, Abstract] = {}
        self.buffers: dict[ir.Value, History[Reference]] = {}
        self.flags: dict[ir.Value | ir.Operation, History[Condition]] = {}
        """Each `i1`; and for each `scf.for`, whether it is entered."""
        self.repeats: dict[ir.Operation, History[Condition]] = {}
        """For each `scf.for`: whether an iteration came before this one."""
        self.allocations: list[Allocation] = []
        self.mentioned: list[Allocation] = []
        self.released: list[Allocation] = []
        self.misuses: list[Misuse] = []
        self.decisions: dict[Variable, list[Decision]] = defaultdict(list)
        self.returns: list[Event] = []
        self.has_runtime_library = self.logic.unknown()

    def tick(self) -> None:
        self.time += 1
        if self.time > self._budget:
            raise TooComplexError

    @contextmanager
    def only_on(self, paths: Condition) -> Iterator[None]:
        outer = self.path
        self.path &= paths
        yield
        self.path = outer

    def __getitem__(self, value: ir.Value) -> Abstract:
        if value not in self.values:
            self.values[value] = self.unknown(value.type, self.function)
        return self.values[value]

    def condition(self, value: ir.Value) -> Condition:
        known = self[value]
        return known if isinstance(known, Condition) else self.logic.unknown()

    def number(self, value: ir.Value) -> Opaque | int:
        known = self[value]
        return known if isinstance(known, Opaque | int) else Opaque()

    def reference(self, value: ir.Value) -> Reference:
        known = self[value]
        return known if isinstance(known, Reference) else Reference({})

    def unknown(self, type_: ir.Type, op: ir.Operation) -> Abstract:
        if is_buffer(type_):
            return Reference.to(self.allocate(op, Owner.UNKNOWN))
        if isinstance(type_, ir.IntegerType) and type_.width == 1:
            return self.logic.unknown()
        return Token(self.path, []) if is_token(type_) else Opaque()

    def define(self, value: ir.Value, content: Abstract, op: ir.Operation) -> None:
        if self.redefining and value in self.values:
            content = self.choose(self.path, content, self.values[value])
        self.values[value] = content
        if isinstance(content, Reference):
            self._record(self.buffers, value, content)
            self.mention(content, op)
        elif isinstance(content, Condition):
            self._record(self.flags, value, content)
        elif isinstance(content, Token) and content.definition is None:
            content.definition = value, self.place, self.time

    def _record(self, histories: dict[ir.Value, History[T]], value: ir.Value, content: T) -> None:
        histories.setdefault(value, History(value, self.place)).add(self.time, content)

    def choose(self, condition: Condition, then: Abstract, otherwise: Abstract) -> Abstract:
        if condition is ALWAYS or then == otherwise:
            return then
        if condition is NEVER:
            return otherwise
        if isinstance(then, Reference) and isinstance(otherwise, Reference):
            targets = {
                key: condition.choose(
                    then.targets.get(key, NEVER), otherwise.targets.get(key, NEVER)
                )
                for key in otherwise.targets | then.targets
            }
            reachable = {key: paths for key, paths in targets.items() if paths is not NEVER}
            return Reference(reachable, then.is_slice or otherwise.is_slice)
        if isinstance(then, Address) and isinstance(otherwise, Address):
            either = self.choose(condition, then.of, otherwise.of)
            assert isinstance(either, Reference)
            return Address(either)
        if isinstance(then, Condition) and isinstance(otherwise, Condition):
            return condition.choose(then, otherwise)
        if isinstance(then, Token) and isinstance(otherwise, Token):
            return self.issue([(condition, then), (~condition, otherwise)], ())
        return Opaque()

    def merge(self, alternatives: Sequence[tuple[Condition, Sequence[Abstract]]]) -> list[Abstract]:
        """The values of the first alternative whose condition holds, or else of the last."""
        merged = list(alternatives[-1][1])
        for condition, contents in reversed(alternatives[:-1]):
            merged = [self.choose(condition, *pair) for pair in zip(contents, merged, strict=True)]
        return merged

    def decide(self, outcome: Condition, op: ir.Operation, description: str) -> None:
        decision = Decision(self.time, self.path & outcome, op, description)
        for variable in outcome.variables():
            self.decisions[variable].append(decision)

    def allocate(self, op: ir.Operation, owner: Owner = Owner.FUNCTION) -> Allocation:
        self.allocations.append(Allocation(op, owner, self.time, self.path))
        return self.allocations[-1]

    def reached(self, reference: Reference) -> Iterator[tuple[Allocation, Condition]]:
        for allocation, paths in reference.targets.items():
            if (reaching := self.path & paths) is not NEVER:
                yield allocation, reaching

    def mention(self, content: Abstract, op: ir.Operation) -> None:
        """Keeps the buffers alive until `op`, which need not access them."""
        if isinstance(content, Reference):
            for allocation, paths in self.reached(content):
                allocation.mentions.append(Event(self.time, paths, op))
                self.mentioned.append(allocation)

    def use(self, reference: Reference, op: ir.Operation) -> None:
        for allocation, paths in self.reached(reference):
            allocation.used |= paths
            self._refuse(op, "use after free", allocation, paths & allocation.freed)

    def update(self, reference: Reference, op: ir.Operation) -> None:
        for allocation, paths in self.reached(reference):
            allocation.has_storage = True
            if not reference.is_slice:
                allocation.updates.append(Event(self.time, paths, op))

    def free(self, value: ir.Value, freed: Reference, op: ir.Operation, on_device: bool) -> None:
        for allocation, paths in self.reached(freed):
            if self._depends_on_iteration(value):
                allocation.doubt = op, "it is freed here on some iterations of a loop"
            self._refuse(op, "double free", allocation, paths & allocation.freed)
            if allocation.owner is Owner.NOBODY:
                self._refuse(op, "free of memory that is not on the heap", allocation, paths)
            elif allocation.owner is Owner.FUNCTION and on_device != allocation.on_device:
                self._refuse(op, "free with the wrong allocator", allocation, paths)
            elif allocation.owner is Owner.CALLER:
                allocation.on_device = on_device
            allocation.freed |= paths
            allocation.frees.append(Event(self.time, paths, op))
            self.released.append(allocation)

    def _depends_on_iteration(self, value: ir.Value) -> bool:
        """A test such as `i == n - 1` picks one iteration, which the analysis cannot see."""
        history = self.buffers.get(value)
        return (
            history is not None
            and history.times[-1] < self.iteration.start
            and self.path.order > self.iteration.older_variables
        )

    def _refuse(
        self, op: ir.Operation, message: str, allocation: Allocation, paths: Condition
    ) -> None:
        if paths.is_possible():
            self.misuses.append(Misuse(op, message, allocation, paths))

    def store(self, reference: Reference) -> None:
        for allocation, paths in self.reached(reference):
            allocation.stored |= paths

    def hand_back(self, reference: Reference, op: ir.Operation) -> None:
        for allocation, paths in self.reached(reference):
            self._refuse(op, "use after free", allocation, paths & allocation.freed)
            allocation.returned |= paths

    def doubt(self, content: Abstract, op: ir.Operation, reason: str) -> None:
        content = content.of if isinstance(content, Address) else content
        if isinstance(content, Reference):
            for allocation, _ in self.reached(content):
                allocation.doubt = allocation.doubt or (op, reason)

    def issue(
        self, dependencies: list[tuple[Condition, Token]], buffers: Iterable[Allocation]
    ) -> Token:
        token = Token(self.path, dependencies, set(buffers))
        for _, dependency in dependencies:
            dependency.successor = token
        for allocation in token.buffers:
            allocation.tokens.append(token)
        return token

    def wait(self, token: Token, op: ir.Operation) -> None:
        waiting = [(self.path, token)]
        while waiting:
            paths, token = waiting.pop()
            if (paths := (paths & token.issued) - token.awaited) is not NEVER:
                token.awaited |= paths
                for allocation in token.buffers:
                    self.mention(Reference({allocation: paths}), op)
                waiting += [(paths & taken, earlier) for taken, earlier in token.dependencies]


@cache
def is_token(type_: ir.Type) -> bool:
    return str(type_) == "!gpu.async.token"
