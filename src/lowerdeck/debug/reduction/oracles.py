"""What it means for a case to fail. Each oracle describes the failure, or returns None."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from lowerdeck import ir
from lowerdeck.debug.isolation import REPRODUCER_FOLDER_SETTING
from lowerdeck.debug.reduction.crash_site import crash_site, printing_native_stack
from lowerdeck.debug.reproducer import Reproducer
from lowerdeck.debug.supervisor import Crashed, supervise
from lowerdeck.errors import CompileError, FileError
from lowerdeck.pipelines.pipeline import Pipeline

if TYPE_CHECKING:
    from lowerdeck.debug.experiment import Experiment

_INCIDENTAL = re.compile(r"(?P<code_offset>\+0x\w+)|0x\w+|%[\w.]+|\b\d+(?:[,.x]\d+)*")


class Case(NamedTuple):
    text: str
    pipeline: Pipeline

    def compile(self) -> ir.Operation:
        module = ir.parse(self.text)
        self.pipeline.run(module)
        return module


Oracle = Callable[[Case], str | None]
"""It is called in a process of its own."""


def is_same_failure(description: str | None, original: str) -> bool:
    """Numbers and the names of values change as a case shrinks; the words must stay."""
    if description is None:
        return False
    ours, theirs = (_INCIDENTAL.sub(r"\g<code_offset>", text) for text in (description, original))
    return ours == theirs


@dataclass(frozen=True)
class CompilerFailure:
    """A crash in one pass at one place, or a first error with one message."""

    pass_timeout: float

    def __call__(self, case: Case) -> str | None:
        with tempfile.TemporaryFile() as printed:

            def compile() -> None:
                os.dup2(printed.fileno(), 2)
                with printing_native_stack():
                    case.compile()

            try:
                supervise(compile, self.pass_timeout)
            except CompileError as refusal:
                blame = [found.message for found in refusal.diagnostics if found.severity == "note"]
                return "; ".join([refusal.diagnostics[0].message, *blame])
            except Crashed as crashed:
                printed.seek(0)
                site = crash_site(printed.read().decode(errors="replace"))
                return "; ".join([*str(crashed.crash).split("\nnote: "), *site])
        return None


@dataclass(frozen=True)
class WrongResult:
    """The input runs cleanly at -O0, and gives something else after the pipeline."""

    experiment: Experiment

    def __call__(self, case: Case) -> str | None:
        experiment = self.experiment
        reference = experiment.run(experiment.lower(ir.to_bytecode(ir.parse(case.text))))[0]
        if reference.findings or reference.failure:
            return None
        results = experiment.run(experiment.lower(ir.to_bytecode(case.compile())))
        if (found := experiment.difference(results, reference)) is None:
            return None
        return f"the pipeline {found.effect}" + (
            f": {found.detail}" if found.kind == "fault" else ""
        )


@dataclass(frozen=True)
class Script:
    """A command that is given the case as a reproducer file, and exits with 0."""

    command: Sequence[str]
    template: Reproducer
    folder: str
    """For the files. It is the caller's to remove, since a test may be killed at any time."""

    def __call__(self, case: Case) -> str | None:
        path = os.path.join(self.folder, f"candidate-{os.getpid()}.mlir")
        replace(self.template, ir=case.text, pipeline=str(case.pipeline)).save(path)
        # A script that looks for a crash would leave a reproducer behind at every try.
        settings = {**os.environ, REPRODUCER_FOLDER_SETTING: self.folder}
        try:
            status = subprocess.call([*self.command, path], stdin=subprocess.DEVNULL, env=settings)
        except OSError as failure:
            raise FileError(f"cannot run {self.command[0]}: {failure.strerror}") from None
        finally:
            os.unlink(path)
        return "the test script exits with 0" if status == 0 else None
