"""Finds the first pass after which a program gives other results than its input does.

Every snapshot is run, since halving the pipeline would miss a fault that a later pass masks.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from lowerdeck import ir
from lowerdeck.debug.bisection import evidence
from lowerdeck.debug.bisection.snapshots import Runner, take_snapshots
from lowerdeck.debug.bisection.verdict import Verdict
from lowerdeck.debug.diff import diff
from lowerdeck.debug.experiment import Difference, Result, load
from lowerdeck.errors import DeviceError, Error, UsageError
from lowerdeck.files import Source
from lowerdeck.ir.names import name_arguments
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.serialize_kernels import SerializeKernels
from lowerdeck.pipelines.pipeline import Pipeline


def bisect(source: Source, pipeline: Pipeline, runner: Runner) -> Verdict:
    """Says whether `pipeline`, or else `source` itself, makes the program go wrong."""
    return _Bisection(_parse(source), pipeline, runner).verdict()


def compare_pipelines(
    source: Source, pipeline: Pipeline, other: Pipeline, runner: Runner
) -> Verdict:
    """Says whether two pipelines agree; if not, which of them departs from the input, and where."""
    start = _parse(source)
    sides = {
        "the first pipeline": _Bisection(start, pipeline, runner),
        "the second pipeline": _Bisection(start, other, runner),
    }
    ours, theirs = (side.final_results() for side in sides.values())
    differences = (
        runner.experiment.difference(a, b[0]) for a, b in [(ours, theirs), (theirs, ours)]
    )
    if (found := next(filter(None, differences), None)) is None:
        return Verdict("sound", "the two pipelines agree")
    verdicts = {name: side.verdict() for name, side in sides.items()}
    at_fault = [name for name, verdict in verdicts.items() if verdict.kind == "miscompile"]
    if at_fault:
        verdict = verdicts[at_fault[0]]
        verdict.message = f"the pipelines differ: in {at_fault[0]}, {verdict.message}"
        for name in at_fault[1:]:
            verdict.note(f"in {name}, {verdicts[name].message}")
        return verdict
    neither = Verdict("unknown", "the pipelines differ, though each agrees with the input")
    neither.note(found.detail)
    return next((verdict for verdict in verdicts.values() if verdict.kind != "sound"), neither)


def _parse(source: Source) -> bytes:
    module = ir.parse(source)
    if isinstance(source.content, str):
        name_arguments(module, source.content)
    return ir.to_bytecode(module)


class _Bisection:
    """Snapshot `n` is the IR after pass `n`, counted from 1. Snapshot 0 is the input."""

    def __init__(self, start: bytes, pipeline: Pipeline, runner: Runner) -> None:
        # Serialization leaves no IR to run, and a run on a GPU goes through it anyway.
        self._steps = tuple(takewhile(lambda step: step.name != SerializeKernels.name, pipeline))
        self._runner = runner
        chip = runner.experiment.chip
        for step in self._steps:
            if isinstance(step.pass_, TargetPass) and step.pass_.chip != chip:
                raise UsageError(
                    f"pass {step.name!r} is for {step.pass_.chip}, but the target is {chip}\n"
                    f"note: give it, or the pipeline that it is part of, the option {{chip={chip}}}"
                )
        self._snapshots = take_snapshots(start, Pipeline(self._steps))
        self._reference = self._results_of(start)[0]
        if self._reference.failure:
            raise DeviceError(self._reference.failure)

    def final_results(self) -> list[Result]:
        return self._results_of(self._snapshots[-1])

    def verdict(self) -> Verdict:
        if faults := [finding for finding in self._reference.findings if finding.kind != "race"]:
            notes = list(map(evidence.as_note, faults))
            return Verdict("input", "the input itself is at fault, before any pass", notes)
        runs = self._runner.run_all(self._snapshots)
        differences = {
            number: self._runner.experiment.difference(results, self._reference)
            for number, results in enumerate(runs)
            if not isinstance(results, Error)
        }
        first = next((number for number, found in differences.items() if found), None)
        is_suspect = first is not None or self._reference.findings or self._reference.unexpected
        if is_suspect and (race := self._race(first)):
            return race
        if self._reference.unexpected:
            return self._wrong_from_the_start(runs)
        if first is not None and (found := differences[first]):
            last_good = max((number for number in differences if number < first), default=0)
            verdict = self._miscompile(last_good, first, found)
            self._note_masking(verdict, {n: d for n, d in differences.items() if n > first})
            if origin := self._non_finite_input():
                verdict.note(origin.message)
                verdict.notes += origin.notes
            return verdict
        return self._non_finite_input() or self._nothing_found(runs)

    def _results_of(self, snapshot: bytes) -> list[Result]:
        [results] = self._runner.run_all([snapshot])
        if isinstance(results, Error):
            raise results
        return results

    def _pass(self, number: int) -> str:
        return f"pass {self._steps[number - 1].name!r} ({number} of {len(self._steps)})"

    def _race(self, first: int | None) -> Verdict | None:
        notes = evidence.signs_of_a_race(self._runner, self._snapshots[0], self._reference)
        if not notes:
            return None
        message = "a race, not a miscompile: the input itself depends on the order of its threads"
        verdict = Verdict("race", message, notes)
        if first:
            verdict.note(f"results first change after {self._pass(first)}; mend the race and retry")
        return verdict

    def _non_finite_input(self) -> Verdict | None:
        if not (names := self._reference.non_finite()):
            return None
        message = f"the input itself makes NaN or Inf, in {', '.join(map(repr, names))}"
        return Verdict(
            "input", message, evidence.non_finite_origin(self._runner, self._snapshots[0])
        )

    def _wrong_from_the_start(self, runs: Sequence[list[Result] | Error]) -> Verdict:
        """A pass after which all is well has gone round a fault of the -O0 lowering."""
        verdict = Verdict("input", "the input, lowered at -O0, does not give the expected outputs")
        for detail in self._reference.unexpected:
            verdict.note(detail)
        for number, results in enumerate(runs):
            if isinstance(results, list) and results[0].arrays and not results[0].unexpected:
                verdict.note(f"it does after {self._pass(number)}: see what that pass replaces")
                return verdict
        verdict.note("no pass mends that: suspect the input, the tolerance or the -O0 lowering")
        if origin := self._non_finite_input():
            verdict.notes += origin.notes
        return verdict

    def _miscompile(self, last_good: int, first_bad: int, found: Difference) -> Verdict:
        if first_bad == 0:  # Only the specialised entries that the input came with can differ.
            return Verdict("input", f"a specialised entry of the input {found.effect}")
        step = self._steps[first_bad - 1]
        good, bad = self._snapshots[last_good], self._snapshots[first_bad]
        verdict = Verdict("miscompile", f"{self._pass(first_bad)} {found.effect}", step=step)
        verdict.before = self._snapshots[first_bad - 1]
        if not found.finding:
            verdict.note(found.detail)
        if last_good + 1 < first_bad:
            verdict.note(f"or one from {self._pass(last_good + 1)} on, whose IR cannot be run")
        elif rewrite := evidence.faulty_rewrite(self._runner, step, good, self._reference):
            verdict.notes.append(rewrite.note)
            good, bad, found = rewrite.before, rewrite.after, rewrite.difference
        verdict.notes += evidence.first_bad_op(self._runner, good, bad, found)
        verdict.diff = diff(ir.to_text(load(good)), ir.to_text(load(bad)))
        return verdict

    def _note_masking(self, verdict: Verdict, later: dict[int, Difference | None]) -> None:
        is_wrong = True
        for number, found in later.items():
            if is_wrong != bool(found):
                is_wrong = bool(found)
                effect = f"{found.effect} again" if found else "masks the fault"
                verdict.note(f"{self._pass(number)} {effect}")

    def _nothing_found(self, runs: Sequence[list[Result] | Error]) -> Verdict:
        skipped = [number for number, results in enumerate(runs) if isinstance(results, Error)]
        if isinstance(runs[-1], Error):
            first = max(set(range(len(runs))) - set(skipped)) + 1
            verdict = Verdict("unknown", f"the IR cannot be run from {self._pass(first)} on")
            verdict.note(f"no earlier pass changes the results; the lowering says: {runs[first]}")
            return verdict
        passes = "no pass" if len(self._steps) < 2 else f"none of the {len(self._steps)} passes"
        verdict = Verdict("sound", f"{passes} changes the results")
        if skipped:
            verdict.note(f"the IR cannot be run after {', '.join(map(self._pass, skipped))}")
        return verdict
