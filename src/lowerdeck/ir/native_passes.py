"""What MLIR's registry of native passes holds. The bindings tell it only through errors."""

from __future__ import annotations

import re
import shutil
import subprocess
from functools import cache

from lowerdeck import ir
from lowerdeck.errors import UsageError
from lowerdeck.ir import bindings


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


@cache
def summaries() -> dict[str, str]:
    """The passes that the host's own `opt` tool lists. Without that tool, none."""
    beside_bindings = bindings.native_library_folder()
    tool = shutil.which("iree-opt", path=beside_bindings) or shutil.which("mlir-opt")
    if tool is None:
        return {}
    listing = subprocess.run([tool, "--help"], capture_output=True, text=True).stdout
    rows = re.findall(r"^ {6}--([\w.-]+) +- +(.*)", listing.partition("Passes:")[2], re.M)
    return dict(sorted(rows))
