"""What MLIR's registry of native passes holds. The bindings tell it only through errors."""

from __future__ import annotations

import re

from lowerdeck import ir
from lowerdeck.errors import UsageError


def _complaint(pipeline: str, anchor: str = "any") -> str:
    try:
        ir.pass_manager(ir.default_context(), anchor, pipeline)
    except UsageError as failure:
        return str(failure)
    return ""


def exists(name: str) -> bool:
    return "does not refer to a registered pass" not in _complaint(name)


def check(pass_with_options: str) -> None:
    if complaint := _complaint(pass_with_options):
        raise UsageError(complaint)


def anchor(name: str) -> str | None:
    """The op that the pass must be nested on, unless it runs on a module."""
    restricted = re.search(r"restricted to '([\w.]+)'", _complaint(name, "builtin.module"))
    return restricted[1] if restricted else None


def summaries() -> dict[str, str]:
    return {}
