"""What to do about a dialect that the host lacks."""

from __future__ import annotations

import re
from dataclasses import replace

from lowerdeck.errors import Diagnostic
from lowerdeck.files import Source
from lowerdeck.ir import bindings

_UPSTREAM_ONLY = re.compile(r"\b(acc|async|dlti|irdl|mpi|omp|sparse_tensor|x86vector|xegpu)\b")
_MISSING_DIALECT = re.compile(r"unregistered dialect|Dialect `\w+' not found")


def with_hints(found: Diagnostic, source: Source) -> Diagnostic:
    """Names the dialect, and the way to a host that has it, where upstream's MLIR would."""
    if bindings.host != "iree" or not _MISSING_DIALECT.search(found.message):
        return found
    dialect = _UPSTREAM_ONLY.search(found.message) or _UPSTREAM_ONLY.search(_line(found, source))
    if dialect is None:
        return found
    advice = (
        f"upstream's bindings have it: run `{bindings.INSTALL_UPSTREAM}`, install lowerdeck in "
        f"that environment, and set {bindings.SETTING}=upstream"
    )
    message = f"the default host, IREE's build of MLIR, has no '{dialect[1]}' dialect"
    return replace(found, message=message, notes=(Diagnostic("note", None, advice),))


def _line(found: Diagnostic, source: Source) -> str:
    """The message for an op in generic form does not name it."""
    if found.location is None or not found.message.startswith("operation being parsed"):
        return ""
    lines = source.texts.get(found.location.file, "").split("\n")
    return "".join(lines[found.location.line - 1 : found.location.line]).partition("(")[0]
