"""`lowerdeck check` for the library."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from lowerdeck import ir
from lowerdeck.driver.compiler import compile
from lowerdeck.files import Source
from lowerdeck.runtime.device import Device
from lowerdeck.runtime.program import Program
from lowerdeck.simulator import DEFAULT_STEP_LIMIT
from lowerdeck.simulator.check import checker
from lowerdeck.simulator.check.workgroup_buffers import WorkgroupBuffers
from lowerdeck.simulator.findings import Finding


def check(
    source: Source | str | os.PathLike[str] | ir.Module,
    target: str,
    run: Callable[[Program, Device], object],
    *,
    seeds: Iterable[int | None] = (None,),
    step_limit: int = DEFAULT_STEP_LIMIT,
    **options: Any,
) -> list[Finding]:
    """Compiles `source` with `options`, and returns what is wrong with what `run` does to it.

    `run` gets the program and a simulator for each of `seeds`. A seed shuffles the schedule; None
    runs all threads in step.
    """
    buffers = WorkgroupBuffers()
    program = compile(source, target, hooks=[buffers.record], **options)
    return checker.check(
        partial(run, program), seeds=seeds, step_limit=step_limit, observers=[buffers]
    )
