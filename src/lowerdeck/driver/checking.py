"""Checks a source as it is written, and then what the compiler makes of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from lowerdeck import ir
from lowerdeck.driver.compiler import compile, compile_source
from lowerdeck.files import Source
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.runtime.device import Device
from lowerdeck.runtime.program import Program
from lowerdeck.simulator import DEFAULT_STEP_LIMIT
from lowerdeck.simulator.check import checker
from lowerdeck.simulator.check.as_written import AsWritten
from lowerdeck.simulator.check.workgroup_buffers import WorkgroupBuffers
from lowerdeck.simulator.findings import Event, Finding

Run = Callable[[Program, Device], object]

_ONLY_WHEN_COMPILED = Event("the optimised code has this fault, and the source did not", None)


class Checker:
    """Checks the program that its `compile` returned, or one that has no source."""

    def __init__(self, seeds: Iterable[int | None], step_limit: int) -> None:
        self._seeds, self._step_limit = list(seeds), step_limit
        self._buffers, self._source_buffers = WorkgroupBuffers(), WorkgroupBuffers()
        self._as_written: Program | None = None

    def compile(self, source: Source, target: str, **options: Any) -> Program:
        program = compile(source, target, hooks=[self._buffers.record], **options)
        options.pop("plugins", None)
        lowering = AsWritten.of(lowering_for(target, **options))
        self._as_written = compile_source(source, lowering, [self._source_buffers.record])
        return program

    def findings(self, program: Program, run: Run) -> list[Finding]:
        """Those of the source, or if it has none, those of `program`."""
        if self._as_written is None:
            return self._check(program, run, self._buffers)
        return self.findings_in_source(run) or [
            replace(finding, related=(*finding.related, _ONLY_WHEN_COMPILED))
            for finding in self._check(program, run, self._buffers)
        ]

    def findings_in_source(self, run: Run) -> list[Finding]:
        assert self._as_written is not None
        return self._check(self._as_written, run, self._source_buffers)

    def _check(self, program: Program, run: Run, buffers: WorkgroupBuffers) -> list[Finding]:
        work = partial(run, program)
        return checker.check(
            work, seeds=self._seeds, step_limit=self._step_limit, observers=[buffers]
        )


def check(
    source: Source | str | os.PathLike[str] | ir.Module,
    target: str,
    run: Run,
    *,
    opt_level: int | None = None,
    seeds: Iterable[int | None] = (None,),
    step_limit: int = DEFAULT_STEP_LIMIT,
    **options: Any,
) -> list[Finding]:
    """Returns what is wrong with what `run` does to `source`, which is compiled with `options`.

    `run` gets a program and a simulator for each of `seeds`. A seed shuffles the schedule; None
    runs all threads in step. With an `opt_level`, a source that is clean runs again at that level.
    """
    checking = Checker(seeds, step_limit)
    program = checking.compile(Source.of(source), target, opt_level=opt_level or 0, **options)
    if opt_level is None:
        return checking.findings_in_source(run)
    return checking.findings(program, run)
