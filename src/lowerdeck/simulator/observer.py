"""The hooks through which checkers, debuggers and tests watch a run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from lowerdeck.simulator.batch import Batch, Threads
    from lowerdeck.simulator.findings import Finding
    from lowerdeck.simulator.memory import Region
    from lowerdeck.simulator.values import Array, Value

Scope = Literal["subgroup", "block", "device"]


@dataclass(frozen=True)
class Ordering:
    """The synchronisation of an atomic access or a fence."""

    acquires: bool = False
    releases: bool = False
    scope: Scope = "device"


@dataclass(frozen=True)
class Access:
    """What one instruction is about to do to one region. Arrays have a row for each thread."""

    threads: Threads
    region: Region
    addresses: Array
    positions: Array
    """Where each access begins in `region.data`."""
    size: int
    reads: bool
    writes: bool
    stored: Array | None = None
    """The bytes that a plain store writes."""
    ordering: Ordering | None = None
    """None unless the access is atomic."""
    phase: Literal["whole", "start", "end"] = "whole"
    """An asynchronous access is seen twice: when it is issued and when it is waited for."""
    started_at: int = 0
    """The batch's `time` at the start of an asynchronous access."""


class Observer:
    """Override the hooks of interest. `threads.op` is the instruction under way."""

    def launch_began(self) -> None:
        """A kernel is about to run, in one batch or in several."""

    def batch_began(self, batch: Batch) -> None:
        """Blocks have become resident."""

    def launch_ended(self) -> None:
        """The kernel has finished or failed."""

    def computed(self, threads: Threads, operands: Sequence[Value], result: Value) -> None:
        """An instruction gave a result. Overriding this hook slows every instruction."""

    def accessed(self, access: Access) -> None:
        """Memory is about to be read or written, within bounds."""

    def blocks_synchronized(self, batch: Batch, blocks: Array) -> None:
        """All threads of `blocks` have met at a barrier."""

    def subgroups_synchronized(self, threads: Threads) -> None:
        """The subgroups of `threads` have ordered their accesses."""

    def fenced(self, threads: Threads, ordering: Ordering) -> None:
        """`threads` executed a fence."""

    def signalled(self, threads: Threads, objects: Array, ordering: Ordering) -> None:
        """`threads` arrived at (released) or passed (acquired) the barrier objects so numbered."""

    def found(self, finding: Finding) -> bool:
        """Something is wrong. Return true to go on past what would otherwise end the run."""
        return False
