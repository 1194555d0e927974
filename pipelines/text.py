"""Reads pipeline text, in which Python and native passes mix."""

from __future__ import annotations

import re

from lowerdeck.errors import UsageError
from lowerdeck.pipelines.pipeline import Pipeline
from lowerdeck.pipelines.registry import resolve

MAX_DEPTH = 32

_NAME = re.compile(r"\s*([\w.\-]+)\s*")
_OPTION_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[{}]""", re.S)


def parse_pipeline(text: str) -> Pipeline:
    """An outer `builtin.module(...)` or `any(...)` stands for the module itself."""
    reader = _Reader(text)
    outer = re.match(r"\s*(builtin\.module|any)\s*\(", text)
    if outer:
        reader.position = outer.end()
    pipeline = reader.elements(depth=0)
    if outer:
        reader.expect(")")
    if text[reader.position :].strip():
        raise reader.error("expected the end of the pipeline" if outer else "expected ','")
    return pipeline


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0

    def elements(self, depth: int) -> Pipeline:
        if depth > MAX_DEPTH:
            raise self.error(f"nesting is deeper than the limit of {MAX_DEPTH} levels")
        if self._peek() in ("", ")"):
            return Pipeline()
        parts = [self._element(depth)]
        while self._accept(","):
            parts.append(self._element(depth))
        return Pipeline.of(*parts)

    def _element(self, depth: int) -> Pipeline:
        name = _NAME.match(self.text, self.position)
        if not name:
            raise self.error("expected the name of a pass")
        self.position = name.end()
        if not self._accept("("):
            return resolve(name[1], self._options())
        inner = self.elements(depth + 1)
        self.expect(")")
        return inner.nested(name[1])

    def _options(self) -> str:
        if not self._accept("{"):
            return ""
        start, depth = self.position, 1
        for token in _OPTION_TOKEN.finditer(self.text, start):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if depth == 0:
                self.position = token.end()
                return self.text[start : token.start()].strip()
        raise self.error("expected '}' after these options")

    def _peek(self) -> str:
        while self.text[self.position : self.position + 1].isspace():
            self.position += 1
        return self.text[self.position : self.position + 1]

    def _accept(self, character: str) -> bool:
        found = self._peek() == character
        self.position += found
        return found

    def expect(self, character: str) -> None:
        if not self._accept(character):
            raise self.error(f"expected {character!r}")

    def error(self, message: str) -> UsageError:
        start = max(self.position - 60, 0)
        excerpt = re.sub(r"\s", " ", self.text[start : self.position + 40])
        caret = " " * (self.position - start) + "^"
        return UsageError(f"in the pipeline: {message}\n{excerpt}\n{caret}")
