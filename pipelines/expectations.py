"""Checks diagnostics against the `expected-error {{...}}` comments of a test file."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from lowerdeck.errors import CompileError, Diagnostic, SourceLocation

_EXPECTATION = re.compile(
    r"expected-(error|warning|note|remark)(-re)? *(?:@([+-]\d+|above|below|unknown))? *\{\{(.*)\}\}"
)


@dataclass(frozen=True)
class _Expectation:
    severity: str
    line: int | None
    text: str
    pattern: re.Pattern[str]
    written_at: SourceLocation

    def matches(self, found: Diagnostic) -> bool:
        here = found.location and found.location.file == self.written_at.file
        line = found.location.line if found.location and here else None
        is_placed = (found.severity, line) == (self.severity, self.line)
        return is_placed and self.pattern.search(found.message) is not None


def mismatches(name: str, text: str, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that is not expected, and each expected one that is missing."""
    expected = list(_expectations(name, text))
    unmet = list(expected)
    problems = []
    for found in (item for top in diagnostics for item in (top, *top.notes)):
        met = next((item for item in [*unmet, *expected] if item.matches(found)), None)
        if met is None:
            message = f"unexpected {found.severity}: {found.message}"
            problems.append(Diagnostic("error", found.location, message))
        elif met in unmet:
            unmet.remove(met)
    for item in unmet:
        message = f'expected {item.severity} "{item.text}" was not produced'
        problems.append(Diagnostic("error", item.written_at, message))
    return problems


def _expectations(name: str, text: str) -> Iterator[_Expectation]:
    lines = enumerate(text.split("\n"), start=1)
    marks = {number: found for number, line in lines if (found := _EXPECTATION.search(line))}
    for number, found in marks.items():
        severity, is_regex, offset, body = found.groups()
        line: int | None = number
        if offset in ("above", "below"):
            while line is not None and line in marks:
                line += 1 if offset == "below" else -1
        elif offset:
            line = None if offset == "unknown" else number + int(offset)
        written_at = SourceLocation(name, number, found.start() + 1)
        pattern = _embedded_regex(body, written_at) if is_regex else re.compile(re.escape(body))
        yield _Expectation(severity, line, body, pattern, written_at)


def _embedded_regex(body: str, where: SourceLocation) -> re.Pattern[str]:
    """In `expected-error-re`, only the parts between `{{` and `}}` are regular expressions."""
    parts = re.split(r"\{\{(.*?)\}\}", body)
    try:
        return re.compile(
            "".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts))
        )
    except re.error as failure:
        raise CompileError([Diagnostic("error", where, f"invalid regex: {failure}")]) from None
