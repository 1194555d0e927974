"""Runs a program under the checks, and gathers what they find."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from lowerdeck.runtime.device import Device, LocatedError
from lowerdeck.simulator import DEFAULT_STEP_LIMIT
from lowerdeck.simulator.check.races import RaceDetector
from lowerdeck.simulator.device import Simulator
from lowerdeck.simulator.findings import Fault, Finding
from lowerdeck.simulator.observer import Observer


class Collector(Observer):
    """Keeps the first finding of each kind at each source location, or pair of them for a race."""

    def __init__(self) -> None:
        self._findings: dict[Hashable, Finding] = {}

    @property
    def findings(self) -> list[Finding]:
        """Overruns come first, since one into another buffer causes further findings there."""
        return sorted(self._findings.values(), key=lambda finding: finding.kind != "out-of-bounds")

    def found(self, finding: Finding) -> bool:
        events = (finding.event, *finding.related) if finding.kind == "race" else (finding.event,)
        places = frozenset(event.location or event.action for event in events)
        self._findings.setdefault((finding.kind, places), finding)
        return True


def check(
    run: Callable[[Device], object],
    *,
    seeds: Iterable[int | None] = (None,),
    step_limit: int = DEFAULT_STEP_LIMIT,
    observers: Iterable[Observer] = (),
) -> list[Finding]:
    """Call `run` with a checking simulator for each of `seeds`, and return what was found.

    A seed shuffles the schedule; None runs all threads in step.
    """
    collector, others = Collector(), list(observers)
    for seed in seeds:
        simulator = Simulator([collector, RaceDetector(), *others], seed, step_limit)
        try:
            run(simulator)
        except Fault as fault:
            collector.found(fault.finding)
        except LocatedError as failure:
            collector.found(Finding.from_diagnostic(failure.diagnostic, "trap"))
    return collector.findings
