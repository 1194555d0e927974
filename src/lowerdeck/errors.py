"""Errors and diagnostics. They hold plain data, so they cross process boundaries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

Severity = Literal["error", "warning", "note", "remark"]

_EXCERPT_WIDTH = 160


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
        import traceback

        frame = traceback.extract_tb(failure.__traceback__)[-1]
        details = "".join(traceback.format_exception(failure))
        crash = cls(f"raised {type(failure).__name__}: {failure}", pass_name, details)
        crash.notes.append(f"raised at {frame.filename}:{frame.lineno}, in {frame.name}")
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
