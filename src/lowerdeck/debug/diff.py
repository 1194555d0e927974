"""The difference between two printings of IR, apart from the renumbering of values."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

_CONTEXT_LINES = 2
_MAX_MATCHED_LINES = 5000
"""Matching takes quadratic time, so a longer stretch of changes is shown as replaced whole."""

_NAME = re.compile(r"[%^][\w$.\-]+")
_DEFINED = re.compile(r"[%^][\w$.\-]+(?=(?::\d+)?(?:, %[\w$.\-]+)* = |: [^ ]+[,)])")


class Line(NamedTuple):
    mark: Literal[" ", "-", "+", "@"]
    text: str

    def __str__(self) -> str:
        return self.mark + self.text


def diff(before: str, after: str) -> list[Line]:
    """The changed lines with a few around them. An `@` line stands for the rest."""
    aligned = _aligned(before.splitlines(), after.splitlines())
    lines = [
        line
        for _, group in groupby(aligned, key=lambda line: line.mark == " ")
        for line in sorted(group, key=lambda line: line.mark == "+")
    ]
    near = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)
    shown = {at + step for at, line in enumerate(lines) if line.mark != " " for step in near}
    result: list[Line] = []
    for is_shown, group in groupby(enumerate(lines), key=lambda pair: pair[0] in shown):
        run = [line for _, line in group]
        result += run if is_shown else [Line("@", f"@ {len(run)} unchanged @@")]
    return result if shown else []


def _aligned(old: list[str], new: list[str]) -> Iterator[Line]:
    renamed: dict[str, str] = {}
    masked = [[_NAME.sub("%", line) for line in lines] for lines in (old, new)]
    old_end = new_end = 0
    for old_start, new_start, size in _matches(*masked):
        for line in old[old_end:old_start]:
            for name in _DEFINED.findall(line):
                renamed.pop(name, None)
            yield Line("-", line)
        yield from (Line("+", line) for line in new[new_end:new_start])
        old_end, new_end = old_start + size, new_start + size
        for was, now in zip(old[old_start:old_end], new[new_start:new_end], strict=True):
            if _uses_the_same_values(was, now, renamed):
                yield Line(" ", now)
            else:
                yield from (Line("-", was), Line("+", now))


def _matches(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int, int]]:
    """Where each run of equal lines starts on both sides, and its length."""
    head = _common_length(old, new)
    tail = _common_length(old[head:][::-1], new[head:][::-1])
    yield 0, 0, head
    old_rest, new_rest = old[head : len(old) - tail], new[head : len(new) - tail]
    if max(len(old_rest), len(new_rest)) <= _MAX_MATCHED_LINES:
        for match in SequenceMatcher(None, old_rest, new_rest).get_matching_blocks():
            yield head + match.a, head + match.b, match.size
    yield len(old) - tail, len(new) - tail, tail


def _common_length(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _uses_the_same_values(was: str, now: str, renamed: dict[str, str]) -> bool:
    """Also adds to `renamed` what these two lines show about the names of values."""
    for name in _DEFINED.findall(was):
        renamed.pop(name, None)
    pairs = zip(_NAME.findall(was), _NAME.findall(now), strict=True)
    return not [old for old, new in pairs if renamed.setdefault(old, new) != new]
