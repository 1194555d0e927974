"""What the ownership analysis knows of allocations, values and places in a function."""

from __future__ import annotations

import enum
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import ALWAYS, NEVER, Condition
from lowerdeck.analysis.ownership.sparse import is_sparse

Note: TypeAlias = "tuple[ir.Operation, str]"


class Owner(enum.Enum):
    FUNCTION = enum.auto()
    CALLER = enum.auto()
    NOBODY = enum.auto()  # Constants, globals and the stack: never to be freed.
    UNKNOWN = enum.auto()


class Event(NamedTuple):
    time: int
    paths: Condition
    op: ir.Operation


@dataclass(eq=False)
class Allocation:
    """One execution of an op that allocates, or memory that comes from elsewhere."""

    site: ir.Operation
    owner: Owner
    born: int
    created: Condition
    on_device: bool = False
    is_async: bool = False
    has_storage: bool = True
    """False for the copy of a view, which folds away unless something writes it."""
    used: Condition = NEVER
    freed: Condition = NEVER
    returned: Condition = NEVER
    stored: Condition = NEVER
    doubt: Note | None = None
    """Why the analysis cannot tell who frees it."""
    frees: list[Event] = field(default_factory=list)
    mentions: list[Event] = field(default_factory=list)
    updates: list[Event] = field(default_factory=list)
    """In-place writes to a tensor, whose result supersedes the older values."""
    tokens: list[Token] = field(default_factory=list)

    @property
    def is_memref(self) -> bool:
        return not any(map(ir.is_tensor, self.site.results.types))

    @property
    def leaked(self) -> Condition:
        is_unused = self.site.name == "tensor.empty" and self.used is NEVER
        is_placeholder = is_unused and not is_sparse(self.site.result)
        if self.owner is not Owner.FUNCTION or is_placeholder or not self.has_storage:
            return NEVER
        return self.created - self.freed - self.returned - self.stored


@dataclass(frozen=True)
class Reference:
    """A memref or tensor: the allocations that it may be, each with the paths on which it is."""

    targets: dict[Allocation, Condition]
    is_slice: bool = False

    @staticmethod
    def to(allocation: Allocation) -> Reference:
        return Reference({allocation: ALWAYS})


@dataclass(frozen=True)
class Address:
    of: Reference


@dataclass(eq=False)
class Token:
    """An asynchronous op, which holds on to its buffers until the host waits for it."""

    issued: Condition
    dependencies: list[tuple[Condition, Token]]
    buffers: set[Allocation] = field(default_factory=set)
    awaited: Condition = NEVER
    successor: Token | None = None
    definition: tuple[ir.Value, Place, int] | None = None


class Opaque:
    """A value of which only the identity is known."""


@dataclass(eq=False)
class Counter(Opaque):
    """The counter of an `scf.for` in one iteration."""

    start: Opaque | int
    repeats: Condition
    """Whether an iteration came before this one."""
    is_tested: bool = False
    """Whether the body has asked that."""


Abstract: TypeAlias = "Reference | Condition | Address | Token | Opaque | int"
"""What the analysis holds for an SSA value. An `i1` is the condition on which it is true."""


@dataclass
class Visit:
    """One run through a place."""

    paths: Condition
    start: int
    op_ends: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        """The time just before the terminator."""
        return self.op_ends[-1] if self.op_ends else self.start

    def ops_until(self, time: int) -> int:
        """How many of the place's ops it takes to get past `time`."""
        return 0 if time <= self.start else bisect_left(self.op_ends, time) + 1


@dataclass(eq=False)
class Place:
    """Where a dealloc could go: a block, an `else` yet to be made, or an edge between blocks."""

    parent: Place | None
    """The closest place that dominates this one."""
    branch: ir.Operation
    block: ir.Block | None
    successor: int | None = None
    arms: list[tuple[int, Place]] = field(default_factory=list)
    """The arms of the structured branches in this place, each with the time of its branch."""
    dominated: list[Place] = field(default_factory=list)
    visits: list[Visit] = field(default_factory=list)

    def dominates(self, other: Place | None) -> bool:
        while other is not None and other is not self:
            other = other.parent
        return other is self


class Comparison(NamedTuple):
    """An `arith.cmpi` that the function does not have, and that a dealloc may bring along."""

    predicate: str
    lhs: ir.Value
    rhs: ir.Value


T = TypeVar("T")


@dataclass(eq=False)
class History(Generic[T]):
    """What an SSA value was, each time that its definition ran."""

    value: ir.Value
    """Or, for a flag, a `Comparison`."""
    place: Place
    times: list[int] = field(default_factory=list)
    contents: list[T] = field(default_factory=list)

    def at(self, time: int) -> tuple[int, T] | None:
        """None unless it has been defined in the latest run through its place."""
        index, visits = bisect_right(self.times, time) - 1, self.place.visits
        run = bisect_right(visits, time, key=lambda visit: visit.start) - 1
        if index < 0 or self.times[index] < visits[run].start:
            return None
        return self.times[index], self.contents[index]

    def add(self, time: int, content: T) -> None:
        self.times.append(time)
        self.contents.append(content)


Holder = History[Reference]


def targets_of(holder: Holder) -> list[Allocation]:
    return list({key: None for reference in holder.contents for key in reference.targets})


def latest(events: Sequence[Event], paths: Condition) -> int:
    return next(
        (event.time for event in reversed(events) if (event.paths & paths).is_possible()), 0
    )


@dataclass(frozen=True)
class Finding:
    op: ir.Operation
    message: str
    notes: Sequence[Note] = ()
    is_certain: bool = True


def is_buffer(type_: ir.Type) -> bool:
    return ir.is_memref(type_) or ir.is_tensor(type_)
