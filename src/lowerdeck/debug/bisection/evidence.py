"""Looks closer at two snapshots that differ: which rewrite, which op, and is it a race?"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.debug.bisection.culprit_op import FirstNewValue, NonFiniteOrigins, ValueRecord
from lowerdeck.debug.bisection.places import with_places
from lowerdeck.debug.bisection.snapshots import Runner
from lowerdeck.debug.experiment import SIMULATOR, Difference, Result, is_finite, load
from lowerdeck.errors import Diagnostic, Error
from lowerdeck.ir.rewriting import Rewrite, record_rewrites
from lowerdeck.pipelines.pipeline import Pipeline, Step
from lowerdeck.simulator.findings import Finding

_SCHEDULES = 3


class FaultyRewrite(NamedTuple):
    note: Diagnostic
    before: bytes
    after: bytes
    difference: Difference


def as_note(finding: Finding) -> Diagnostic:
    return replace(finding.diagnostic, severity="note")


def faulty_rewrite(
    runner: Runner, step: Step, before: bytes, reference: Result
) -> FaultyRewrite | None:
    """The rewrite of a pattern pass with which the results go wrong, if one can be singled out."""

    def stop_after(limit: int | None) -> tuple[bytes, list[Rewrite]]:
        module = load(before)
        with record_rewrites(limit) as rewrites:
            Pipeline((step,)).run(module)
        return ir.to_bytecode(module), rewrites

    def probe(limit: int) -> tuple[bytes, Difference | None] | None:
        stopped = runner.attempt(partial(stop_after, limit))
        if isinstance(stopped, Error):
            return None
        [results] = runner.run_all([stopped[0]])
        if isinstance(results, Error):
            return None
        return stopped[0], runner.experiment.difference(results, reference)

    whole = runner.attempt(partial(stop_after, None))
    rewrites = [] if isinstance(whole, Error) else whole[1]
    low, high = 0, len(rewrites)
    if not rewrites or not (good := probe(low)) or good[1] or not (bad := probe(high)):
        return None
    while high - low > 1:
        middle = (low + high) // 2
        if not (probed := probe(middle)):
            return None
        if probed[1]:
            high, bad = middle, probed
        else:
            low, good = middle, probed
    pattern, op, location = rewrites[high - 1]
    message = f"rewrite {high} of {len(rewrites)} is at fault: pattern {pattern!r} on '{op}'"
    if bad[1] is None:
        return None
    return FaultyRewrite(Diagnostic("note", location, message), good[0], bad[0], bad[1])


def first_bad_op(runner: Runner, good: bytes, bad: bytes, found: Difference) -> list[Diagnostic]:
    """Notes on where the run of `bad` first departs from that of `good`."""
    if found.finding:
        return [as_note(found.finding)]
    experiment = replace(runner.experiment, device=SIMULATOR)

    def watch() -> list[Diagnostic]:
        programs = experiment.programs(runner.lowered(good))
        sound = programs[min(found.variant, len(programs) - 1)]
        placed = with_places(good, bad)
        faulty = experiment.programs(experiment.lower(placed))[found.variant]
        values, usual = ValueRecord(), NonFiniteOrigins()
        expected = experiment.run_program(sound, [values, usual])
        new, origins = FirstNewValue(values), NonFiniteOrigins()
        simulated = experiment.difference(
            [experiment.run_program(faulty, [new, origins])], expected
        )
        if simulated is None:
            message = (
                "the simulator finds this IR right, so suspect the back end (LLVM or the driver), "
                "or an order of threads that the simulator did not try"
            )
            return [Diagnostic("note", None, message)]
        if simulated.finding:
            return [as_note(simulated.finding)]
        sightings = origins.culprits(usual) if found.kind == "non-finite" else []
        if sightings := sightings or new.culprits():
            return [sighting.describe(load(placed)) for sighting in sightings]
        remaining = ValueRecord()
        experiment.run_program(faulty, [remaining])
        return values.first_lost_store(remaining)

    return _notes_or_excuse(runner.attempt(watch))


def non_finite_origin(runner: Runner, snapshot: bytes) -> list[Diagnostic]:
    """Notes on where a program gets its NaN or infinity from."""
    experiment = replace(runner.experiment, device=SIMULATOR)

    def watch() -> list[Diagnostic]:
        program, origins = experiment.programs(runner.lowered(snapshot))[0], NonFiniteOrigins()
        experiment.run_program(program, [origins])
        invocation = experiment.invocation
        given = zip(invocation.parameters(program), invocation.arguments(program), strict=True)
        notes = [
            Diagnostic("note", None, f"argument {parameter.name!r} has NaN or Inf from the start")
            for parameter, value in given
            if not is_finite(value).all()
        ]
        return notes + [sighting.describe(load(snapshot)) for sighting in origins.culprits()]

    return _notes_or_excuse(runner.attempt(watch))


def _notes_or_excuse(notes: list[Diagnostic] | Error) -> list[Diagnostic]:
    if isinstance(notes, Error):
        return [Diagnostic("note", None, f"the simulator could not look for the op: {notes}")]
    return notes


def signs_of_a_race(runner: Runner, snapshot: bytes, reference: Result) -> list[Diagnostic]:
    """Notes that show that the results of `snapshot` depend on the order of its threads."""
    experiment, code = runner.experiment, runner.lowered(snapshot)

    def races(result: Result) -> list[Diagnostic]:
        return [as_note(finding) for finding in result.findings if finding.kind == "race"]

    def repeat() -> list[Diagnostic]:
        program = experiment.programs(code)[0]
        for seed in range(_SCHEDULES):
            again = replace(experiment, shuffle=seed).run_program(program)
            if found := experiment.difference([again], reference):
                varies = Diagnostic("note", None, f"two runs of the input differ: {found.detail}")
                return races(again) or [varies]
        return []

    def simulate() -> list[Diagnostic]:
        return races(replace(experiment, device=SIMULATOR).run(code)[0])

    attempts = [repeat] if experiment.device == SIMULATOR else [repeat, simulate]
    notes = races(reference)
    for attempt in [] if notes else attempts:
        found = runner.attempt(attempt)
        notes += [] if isinstance(found, Error) else found
    return notes
