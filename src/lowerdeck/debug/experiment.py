"""Runs IR from any point of a pipeline, and says how two such runs differ."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from lowerdeck import ir
from lowerdeck.driver.compiler import program_from
from lowerdeck.errors import DeviceError
from lowerdeck.files import Source
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.runtime.comparison import Tolerance, compare
from lowerdeck.runtime.device import Device
from lowerdeck.runtime.invocation import Invocation
from lowerdeck.runtime.program import Program
from lowerdeck.runtime.values import Array
from lowerdeck.simulator import DEFAULT_STEP_LIMIT
from lowerdeck.simulator.check.checker import check
from lowerdeck.simulator.findings import Finding
from lowerdeck.simulator.observer import Observer
from lowerdeck.targets import get_target

SIMULATOR = "sim"


class Result(NamedTuple):
    """What one run gave. A run that did not end has no arrays."""

    arrays: dict[str, Array]
    findings: Sequence[Finding] = ()
    failure: str = ""
    """What a GPU said, if it failed."""
    unexpected: Sequence[str] = ()
    """How the arrays differ from the expected outputs."""
    read_only: Collection[str] = ()

    def non_finite(self) -> list[str]:
        """The outputs that hold a NaN or an infinity. An input may well: a mask has -inf."""
        outputs = [name for name in self.arrays if name not in self.read_only]
        return [name for name in outputs if not is_finite(self.arrays[name]).all()]


class Difference(NamedTuple):
    kind: Literal["values", "non-finite", "race", "fault"]
    detail: str
    finding: Finding | None = None
    variant: int = 0
    """Which of `Experiment.programs` shows it."""

    @property
    def effect(self) -> str:
        return {
            "values": "changes the results",
            "non-finite": "brings in NaN or Inf",
            "race": "brings in a race",
            "fault": "makes the program fail",
        }[self.kind]


@dataclass(frozen=True)
class Experiment:
    chip: str
    invocation: Invocation
    device: str = SIMULATOR
    tolerance: Tolerance = field(default_factory=Tolerance)
    shuffle: int | None = None
    step_limit: int = DEFAULT_STEP_LIMIT
    expected: Sequence[str] = ()
    """Outputs that every run must give, as `Outcome.differences` reads them."""

    def lower(self, bytecode: bytes) -> bytes:
        """Finishes the lowering at -O0, which leaves alone whatever is already done."""
        module = load(bytecode)
        lowering_for(self.chip, opt_level=0).build().run(module)
        return ir.to_bytecode(module)

    def programs(self, lowered: bytes) -> list[Program]:
        """The program; and again with its specialised entries, if small launches avoid them."""
        program = program_from(load(lowered), get_target(self.chip))
        eager = program.specialised_at_any_size()
        return [program] if eager.specs == program.specs else [program, eager]

    def run(self, lowered: bytes) -> list[Result]:
        return [self.run_program(program) for program in self.programs(lowered)]

    def run_program(self, program: Program, observers: Sequence[Observer] = ()) -> Result:
        result = Result({})

        def run(device: str | Device) -> None:
            nonlocal result
            outcome = self.invocation.run(program, device)
            unexpected = outcome.differences(self.expected, self.tolerance)
            read_only = [p.name for p in self.invocation.parameters(program) if not p.written]
            result = Result(outcome.arrays, unexpected=unexpected, read_only=read_only)

        if self.device == SIMULATOR:
            found = check(
                run, seeds=[self.shuffle], step_limit=self.step_limit, observers=observers
            )
            return result._replace(findings=[each for each in found if each.kind != "leak"])
        try:
            run(self.device)
        except DeviceError as failure:
            return Result({}, failure=str(failure))
        return result

    def difference(self, results: Sequence[Result], reference: Result) -> Difference | None:
        for variant, result in enumerate(results):
            if found := self._difference(result, reference):
                return found._replace(variant=variant)
        return None

    def _difference(self, result: Result, reference: Result) -> Difference | None:
        known = {finding.kind for finding in reference.findings}
        for finding in result.findings:
            if finding.kind not in known:
                kind: Literal["race", "fault"] = "race" if finding.kind == "race" else "fault"
                return Difference(kind, finding.kind, finding)
        if result.failure or len(result.arrays) != len(reference.arrays):
            return Difference("fault", result.failure or "it has other outputs than before")
        pairs = zip(result.arrays.values(), reference.arrays.items(), strict=True)
        differences = [
            Difference(_kind_of_change(actual, expected), f"output {name!r}: {detail}")
            for actual, (name, expected) in pairs
            if (detail := compare(actual, expected, self.tolerance))
        ]
        if not reference.unexpected:
            differences += [Difference("values", detail) for detail in result.unexpected]
        return min(differences, key=lambda found: found.kind != "non-finite", default=None)


def load(bytecode: bytes) -> ir.Operation:
    return ir.parse(Source("<snapshot>", bytecode))


def is_finite(array: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.isfinite(array))


def _kind_of_change(actual: Array, expected: Array) -> Literal["values", "non-finite"]:
    is_worse = actual.shape == expected.shape and (is_finite(expected) > is_finite(actual)).any()
    return "non-finite" if is_worse else "values"
