"""What can go wrong in a run, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from lowerdeck.errors import Diagnostic, SourceLocation
from lowerdeck.runtime.device import Dim3, LocatedError

Kind = Literal[
    "out-of-bounds",
    "misaligned",
    "uninitialized-read",
    "race",
    "divergent-barrier",
    "deadlock",
    "step-limit",
    "use-after-free",
    "invalid-free",
    "leak",
    "assertion",
    "trap",
]


@dataclass(frozen=True)
class Event:
    """What one thread did at one source line. Host code has no block and no thread."""

    action: str
    location: SourceLocation | None
    block: Dim3 | None = None
    thread: Dim3 | None = None

    def __str__(self) -> str:
        if self.block is None:
            return self.action
        return f"thread {self.thread} of block {self.block} {self.action}"


@dataclass(frozen=True)
class Finding:
    kind: Kind
    event: Event
    related: tuple[Event, ...] = ()
    """The other side of a race, the other waiters of a deadlock, the `free` before a use."""

    @classmethod
    def from_diagnostic(cls, diagnostic: Diagnostic, default: Kind) -> Finding:
        """The inverse of `diagnostic`, for what host code reports."""
        prefix, _, rest = diagnostic.message.partition(": ")
        kind = next((kind for kind in get_args(Kind) if kind == prefix), None)
        event = Event(rest if kind else diagnostic.message, diagnostic.location)
        return cls(
            kind or default, event, tuple(Event(n.message, n.location) for n in diagnostic.notes)
        )

    @property
    def diagnostic(self) -> Diagnostic:
        notes = tuple(Diagnostic("note", event.location, str(event)) for event in self.related)
        return Diagnostic("error", self.event.location, f"{self.kind}: {self.event}", notes)

    def __str__(self) -> str:
        return str(self.diagnostic)


class Fault(LocatedError):
    """A finding that ended the run."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding.diagnostic)
        self.finding = finding
        self.args = (finding,)
