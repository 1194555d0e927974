"""Errors and diagnostics. They hold plain data, so they cross process boundaries."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Severity = Literal["error", "warning", "note", "remark"]

_EXCERPT_WIDTH = 160
_FROM_A_WALK = "Exception raised in callback"
"""How the bindings' `walk` begins its error, which goes on with the whole traceback as text."""


@dataclass(frozen=True)
class SourceLocation:
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    location: SourceLocation | None
    message: str
    notes: tuple[Diagnostic, ...] = ()

    def render(self, sources: Mapping[str, str] | None = None) -> str:
        """`file:line:col: error: message`, with the source line where `sources` has the file."""
        prefix = f"{self.location}: " if self.location else ""
        lines = [f"{prefix}{self.severity}: {self.message}"]
        if self.location and sources and self.location.file in sources:
            lines += _excerpt(sources[self.location.file], self.location)
        return "\n".join([*lines, *(note.render(sources) for note in self.notes)])

    def __str__(self) -> str:
        return self.render()


def _excerpt(source: str, location: SourceLocation) -> list[str]:
    lines = source.split("\n", location.line)
    if not 1 <= location.line <= len(lines):
        return []
    line = lines[location.line - 1]
    # MLIR counts columns in bytes.
    column = len(line.encode()[: max(location.column - 1, 0)].decode(errors="ignore"))
    start = max(column - _EXCERPT_WIDTH // 2, 0) if column >= _EXCERPT_WIDTH else 0
    return [line[start : start + _EXCERPT_WIDTH].replace("\t", " "), " " * (column - start) + "^"]


class Error(Exception):
    """The base of every error that lowerdeck raises."""

    exit_status = 1

    def __reduce__(self) -> str | tuple[Any, ...]:
        """A plugin's subclass travels as one of ours, since the receiver has not loaded it."""
        if type(self).__module__.startswith("lowerdeck."):
            return super().__reduce__()
        if isinstance(self, CompileError):
            return CompileError, (self.diagnostics,), {"sources": self.sources}
        return Error, (str(self),)


class UsageError(Error):
    """An unknown pass, option or chip, or bad pipeline text."""


class CommandLineError(UsageError):
    """Arguments that do not go together."""

    exit_status = 2


class FileError(Error):
    """A file cannot be read or written."""


class MissingDependencyError(Error):
    """The job needs an extra, a driver or a host that is not installed."""


class CompileError(Error):
    """The input was refused. `sources` maps file names to their text, for excerpts."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        self.sources: dict[str, str] = {}
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return "\n".join(diagnostic.render(self.sources) for diagnostic in self.diagnostics)


class CompileWarning(UserWarning):
    """A warning from a pass, as `lowerdeck.compile` issues it."""


class LaunchError(Error):
    """The arguments or the launch shape do not fit the kernel."""


class DeviceError(Error):
    """The device failed, or a kernel failed on it."""


class CompilerCrash(Error):
    """A pass raised an exception, killed its process or ran past its time limit."""

    exit_status = 70

    def __init__(self, cause: str, pass_name: str | None = None, details: str = "") -> None:
        super().__init__(cause, pass_name, details)
        self.cause = cause
        self.pass_name = pass_name
        self.details = details
        """The Python traceback, if there is one."""
        self.kernel: str | None = None
        self.reproducer: str | None = None
        """The path of the reproducer, if one was written."""
        self.notes: list[str] = []

    @classmethod
    def from_exception(cls, failure: BaseException, pass_name: str | None = None) -> CompilerCrash:
        import re
        import traceback

        details = "".join(traceback.format_exception(failure))
        cause = f"{type(failure).__name__}: {failure}"
        frames = [
            (f.filename, f.lineno, f.name) for f in traceback.extract_tb(failure.__traceback__)
        ]
        if str(failure).startswith(_FROM_A_WALK):
            frames = (
                re.findall(r'^  File "(.*)", line (\d+), in (.*)', str(failure), re.M) or frames
            )
            cause = str(failure).rstrip().rpartition("\n")[2]
        # Where a plugin has misused one of our helpers, its own line says more than the helper's.
        foreign = [frame for frame in frames if not frame[0].startswith(os.path.dirname(__file__))]
        crash = cls(f"raised {cause}", pass_name, details)
        crash.notes.append("raised at {}:{}, in {}".format(*(foreign or frames)[-1]))
        return crash

    def __str__(self) -> str:
        culprit = f"pass {self.pass_name!r}" if self.pass_name else "lowerdeck"
        place = f", on kernel {self.kernel!r}," if self.kernel else ""
        return "\nnote: ".join([f"{culprit}{place} {self.cause}", *self.notes])


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a misspelt name, with the nearest known one."""
    import difflib

    choices = sorted(known)
    message = f"unknown {kind} {name!r}"
    if nearest := difflib.get_close_matches(name, choices, n=1, cutoff=0.5):
        return f"{message}; did you mean {nearest[0]!r}?"
    return f"{message}; choose from {', '.join(choices)}" if 0 < len(choices) <= 40 else message
