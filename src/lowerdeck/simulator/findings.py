"""What can go wrong in a run, as data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from lowerdeck.errors import DeviceError, Diagnostic, SourceLocation
from lowerdeck.runtime.device import Dim3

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

    @property
    def diagnostic(self) -> Diagnostic:
        notes = tuple(Diagnostic("note", event.location, str(event)) for event in self.related)
        return Diagnostic("error", self.event.location, f"{self.kind}: {self.event}", notes)

    def __str__(self) -> str:
        return str(self.diagnostic)


class Fault(DeviceError):
    """A finding that ended the run."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding
        super().__init__(finding)
