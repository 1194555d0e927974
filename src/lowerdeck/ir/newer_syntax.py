"""Recognises the syntax of LLVM 24 in a line that failed to parse."""

from __future__ import annotations

import re
from dataclasses import replace

from lowerdeck.errors import Diagnostic
from lowerdeck.files import Source

_ATTRIBUTE_DICTIONARY = re.compile(r"\{[^{}]*\}|//.*")

# LLVM 24 prints an op's own attributes as bare clauses, outside the attribute dictionary.
_CLAUSE = re.compile(
    r"\b(alignment|nontemporal|leadDimension|in_bounds|volatile_|invariant)\s*(=|\(|\d)"
    r"|[\w)\]]\s+<\s*[A-Za-z_]\w*\s*=\s*\S"
)

_HINT = (
    "this looks like the syntax of LLVM 24, which this MLIR cannot read; print the file with "
    "--mlir-print-op-generic in the tool that wrote it, or put the attributes in braces, as in "
    "`memref.alloc() {alignment = 16}`"
)


def with_syntax_hint(found: Diagnostic, source: Source) -> Diagnostic:
    if found.location is None or not isinstance(source.content, str):
        return found
    line = source.content.split("\n")[found.location.line - 1 : found.location.line]
    if not _CLAUSE.search(_ATTRIBUTE_DICTIONARY.sub("", "".join(line))):
        return found
    return replace(found, notes=(*found.notes, Diagnostic("note", None, _HINT)))
