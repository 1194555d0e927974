"""Proves that threads will never finish, long before the step limit would stop them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from lowerdeck.simulator.segments import THREADS, Branch, Call, Return, Segment
from lowerdeck.simulator.strand import Strand


class Progress:
    """Watches for the values that steer the threads to come back to what they were.

    Other values, such as a count of attempts, may go on changing.
    """

    def __init__(self) -> None:
        self._segments: set[Segment] = set()
        self._steering: set[int] = set()
        self._states: set[int] = set()

    def has_stopped(
        self, strands: Sequence[Strand], segments: set[Segment], *, changed: bool, waited: bool
    ) -> bool:
        """After a round through `segments`, in which memory may have `changed`."""
        if segments != self._segments:
            self._segments, self._steering = segments, _steering_slots(segments)
            self._states.clear()
        if changed and (waited or THREADS in self._steering):
            self._states.clear()
            return False
        state = hash(tuple(strand.fingerprint(self._steering) for strand in strands))
        repeats = state in self._states
        self._states.add(state)
        return repeats


def _steering_slots(segments: Collection[Segment]) -> set[int]:
    """What decides the branches. If an effect takes part, so does all that goes into any effect."""
    inputs: defaultdict[int, list[int]] = defaultdict(list)
    selectors: list[int] = []
    given_away: list[int] = []
    for segment in segments:
        for instruction in segment.instructions:
            inputs[instruction.result] += instruction.operands
            if THREADS in instruction.operands:
                given_away += instruction.operands
        for edge in segment.edges:
            for parameter, source in zip(edge.parameters, edge.sources, strict=True):
                inputs[parameter].append(source)
        match segment.ending:
            case Branch(selector=selector):
                selectors.append(selector)
            case Call(arguments=arguments):
                selectors += THREADS, *arguments
            case Return(result=result):
                selectors += THREADS, result
        if segment.entry and segment.entry.polls:
            selectors.append(THREADS)
    inputs[THREADS] = given_away
    return _closure(selectors, inputs)


def _closure(roots: Iterable[int], inputs: defaultdict[int, list[int]]) -> set[int]:
    found, pending = set(), list(roots)
    while pending:
        if (slot := pending.pop()) not in found:
            found.add(slot)
            pending += inputs[slot]
    return found
