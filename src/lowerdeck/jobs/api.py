"""`lowerdeck.compile` and `lowerdeck.compile_many`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from lowerdeck.debug.isolation import Isolation
from lowerdeck.errors import Error, FileError, UsageError
from lowerdeck.files import Source, StrPath
from lowerdeck.jobs.job import Job, Outputs
from lowerdeck.runtime import bundle
from lowerdeck.runtime.program import Program

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from lowerdeck import ir


def compile(
    source: str | os.PathLike[str] | Source | ir.Module,
    target: str = "sm_90",
    opt_level: int = 2,
    *,
    plugins: Sequence[StrPath] = (),
    cache: bool = True,
    isolate: bool | Isolation = False,
    **options: Any,
) -> Program:
    """Compiles MLIR text, a file or a module, which is left as it is.

    `options` are those of `lower-to-nvvm`, such as `passes` and `bare_pointers`. Each entry's code
    is generated when it is first needed. With `isolate`, all of it is generated at once in a
    forked process, where a segfault, abort or hang raises `CompilerCrash`.
    """
    job = Job.of(
        Source.of(source), target, plugins=plugins, cache=cache, opt_level=opt_level, **options
    )
    if not isolate:
        return Outputs(job).program()
    import lowerdeck.driver.compiler  # noqa: F401  # Imported once here, not once in each fork.

    isolation = isolate if isinstance(isolate, Isolation) else Isolation()
    return bundle.from_bytes(isolation.call(partial(job.output, "bundle")), job.source.name)


def compile_many(
    sources: Iterable[str | os.PathLike[str] | Source | ir.Module],
    target: str | Sequence[str] = "sm_90",
    opt_level: int = 2,
    *,
    executor: Executor | None = None,
    plugins: Sequence[StrPath] = (),
    cache: bool = True,
    isolation: Isolation | None = None,
    **options: Any,
) -> list[Program | Error]:
    """Compiles each source for each target in parallel, on all cores or on `executor`.

    The result holds a program or an error for each pair: the first source's targets come first.
    """
    from lowerdeck.jobs.batch import run_jobs, with_progress

    if isinstance(sources, str | os.PathLike):
        raise UsageError("compile_many takes a list of sources; for one, call compile")
    chips = [target] if isinstance(target, str) else target
    results: dict[int, Program | Error] = {}
    jobs: dict[int, Job] = {}
    for position, (source, chip) in enumerate((s, chip) for s in sources for chip in chips):
        try:
            read = Source.of(source)
        except FileError as unreadable:
            results[position] = unreadable
        else:
            jobs[position] = Job.of(
                read, chip, plugins=plugins, cache=cache, opt_level=opt_level, **options
            )
    positions = list(jobs)
    finished = run_jobs(list(jobs.values()), "bundle", isolation or Isolation(), executor=executor)
    for number, result in with_progress(finished, len(jobs)):
        name = jobs[positions[number]].source.name
        outcome = result if isinstance(result, Error) else bundle.from_bytes(result, name)
        results[positions[number]] = outcome
    return [results[position] for position in sorted(results)]
