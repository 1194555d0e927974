"""What MLIR's registry of native passes holds. The bindings tell it only through errors."""

from __future__ import annotations

import re
import shutil
import subprocess
from functools import cache

from lowerdeck import ir
from lowerdeck.errors import MissingDependencyError, UsageError, unknown_name
from lowerdeck.ir import bindings

_UPSTREAM_ONLY = frozenset({
    "buffer-deallocation-pipeline", "convert-gpu-to-nvvm", "convert-gpu-to-rocdl",
    "convert-to-llvm", "gpu-lower-to-nvvm-pipeline", "gpu-to-llvm", "sparsification", "sparsifier",
})  # fmt: skip


def _complaint(pipeline: str, anchor: str = "any") -> str:
    try:
        ir.pass_manager(ir.default_context(), anchor, pipeline)
    except UsageError as failure:
        return str(failure)
    return ""


def exists(name: str) -> bool:
    return "does not refer to a registered pass" not in _complaint(name)


def check(pass_with_options: str) -> None:
    complaint, name = _complaint(pass_with_options), pass_with_options.partition("{")[0]
    if unknown := re.search(r"no such option (\S+)", complaint):
        listed = re.search(rf"^ {{6}}--{re.escape(name)} .*\n((?: {{8}}.*\n)*)", _listing(), re.M)
        options = re.findall(r"^ {8}--([\w-]+)", listed[1], re.M) if listed else []
        raise UsageError(f"{name}: {unknown_name('option', unknown[1], options)}")
    if complaint:
        raise UsageError(complaint)


def refuse_if_upstream_only(name: str) -> None:
    if bindings.host == "iree" and name in _UPSTREAM_ONLY:
        raise MissingDependencyError(
            f"IREE's build of MLIR has no {name!r}; upstream's bindings do: "
            f"run `{bindings.INSTALL_UPSTREAM}`, install lowerdeck there, "
            f"and set {bindings.SETTING}=upstream"
        )


def anchor(name: str) -> str | None:
    """The op that the pass must be nested on, unless it runs on a module."""
    restricted = re.search(r"restricted to '([\w.]+)'", _complaint(name, "builtin.module"))
    return restricted[1] if restricted else None


def summaries() -> dict[str, str]:
    return dict(sorted(re.findall(r"^ {6}--([\w.-]+) +- +(.*)", _listing(), re.M)))


@cache
def _listing() -> str:
    """The passes that the host's own `opt` tool lists. Without that tool, none."""
    beside_bindings = bindings.native_library_folder()
    tool = shutil.which("iree-opt", path=beside_bindings) or shutil.which("mlir-opt")
    if tool is None:
        return ""
    usage = subprocess.run([tool, "--help"], capture_output=True, text=True).stdout
    return usage.partition("Passes:")[2]
