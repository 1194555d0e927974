"""Located diagnostics, from Python passes and from MLIR alike."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from lowerdeck import ir
from lowerdeck.errors import CompileError, Diagnostic, Severity, SourceLocation

Located = Any
"""An op, a value, a location, a `SourceLocation` or None."""

Notes = Iterable[tuple[Located, str]]

_FILE_LOCATION = re.compile(rb'"((?:[^"\\]|\\.)*)":(\d+):(\d+)')
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)")

_collected: ContextVar[list[Diagnostic] | None] = ContextVar("diagnostics", default=None)


def source_location(where: Located) -> SourceLocation | None:
    """The innermost file position of `where`: for an inlined op, its place in the callee."""
    if where is None or isinstance(where, SourceLocation):
        return where
    if not isinstance(where, ir.Location):
        where = where.location if hasattr(where, "location") else where.owner.location
    found = _FILE_LOCATION.search(str(where).encode())
    if not found or found[2] == b"0":
        return None
    file = _ESCAPE.sub(lambda m: bytes.fromhex(m[1].decode()) if m[1][1:] else m[1], found[1])
    return SourceLocation(file.decode(errors="replace"), int(found[2]), int(found[3]))


def diagnostic(severity: Severity, where: Located, message: str, notes: Notes = ()) -> Diagnostic:
    attached = tuple(diagnostic("note", place, text) for place, text in notes)
    return Diagnostic(severity, source_location(where), message, attached)


def error(where: Located, message: str, notes: Notes = ()) -> CompileError:
    """The error for a pass to raise."""
    return CompileError([diagnostic("error", where, message, notes)])


def warning(where: Located, message: str, notes: Notes = ()) -> None:
    _report("warning", where, message, notes)


def remark(where: Located, message: str, notes: Notes = ()) -> None:
    """Says what an optimisation did, or why it declined."""
    _report("remark", where, message, notes)


def _report(severity: Severity, where: Located, message: str, notes: Notes) -> None:
    if (collected := _collected.get()) is not None:
        collected.append(diagnostic(severity, where, message, notes))


def pass_on(diagnostics: Iterable[Diagnostic]) -> None:
    """Hands what an inner `collect_diagnostics` gathered to the one around it."""
    if (collected := _collected.get()) is not None:
        collected += diagnostics


@contextmanager
def collect_diagnostics() -> Iterator[list[Diagnostic]]:
    """Gathers the warnings and remarks made inside the block. Errors are raised instead."""
    collected: list[Diagnostic] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def native_diagnostics(context: ir.Context) -> Iterator[list[Diagnostic]]:
    """Turns a failure of native code into a `CompileError`.

    Yields the errors of calls that report failure by their result and raise nothing.
    """
    errors: list[Diagnostic] = []

    def handle(native: Any) -> bool:
        converted = _from_native(native)
        sink = errors if converted.severity == "error" else _collected.get()
        if sink is not None:
            sink.append(converted)
        return True

    handler = context.attach_diagnostic_handler(handle)
    try:
        yield errors
    except ir.MLIRError as failure:
        errors += map(_from_native, failure.error_diagnostics)
        raise CompileError(errors or [Diagnostic("error", None, failure.message)]) from None
    finally:
        handler.detach()


def _from_native(native: Any) -> Diagnostic:
    # The generic form of the op repeats the source line, at great length.
    notes = [note for note in native.notes if not note.message.startswith("see current operation")]
    return Diagnostic(
        native.severity.name.lower(),
        source_location(native.location),
        native.message,
        tuple(map(_from_native, notes)),
    )
