"""The one place that imports MLIR's Python bindings. `LOWERDECK_MLIR` chooses whose."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from typing import Any

from lowerdeck.errors import MissingDependencyError, UsageError, unknown_name

SETTING = "LOWERDECK_MLIR"
INSTALL_UPSTREAM = "micromamba create -n mlir -c conda-forge mlir-python-bindings pip"

_PACKAGES = {"iree": "iree.compiler", "upstream": "mlir"}
_REMEDIES = {
    "iree": f"run `pip install 'iree-base-compiler==3.11.*'`, or set {SETTING}=upstream",
    "upstream": f"put your build's `mlir` package on PYTHONPATH, or run `{INSTALL_UPSTREAM}`",
}

host = os.environ.get(SETTING) or "iree"


def _import(module: str) -> Any:
    if host not in _PACKAGES:
        raise UsageError(unknown_name(f"{SETTING} host", host, _PACKAGES))
    try:
        return import_module(f"{_PACKAGES[host]}.{module}")
    except ImportError as failure:
        message = f"cannot import the {host} host's bindings ({failure}): {_REMEDIES[host]}"
        raise MissingDependencyError(message) from None


core = _import("ir")
passmanager = _import("passmanager")
rewrite = _import("rewrite")


def require_iree(job: str) -> None:
    if host != "iree":
        raise MissingDependencyError(f"{job} needs IREE's back end: run it with {SETTING}=iree")


def require_mlir_22(job: str) -> None:
    if not hasattr(rewrite, "RewritePatternSet"):
        raise MissingDependencyError(
            f"{job} needs the bindings of MLIR 22 or later; these are older"
        )


def iree_api() -> Any:
    """IREE's embedding API, which holds the code generators."""
    require_iree("generating GPU code")
    return _import("api.ctypes_dl")


@cache
def iree_session() -> Any:
    """Only the context of a session knows the target back ends."""
    return iree_api().Session()


def new_context() -> Any:
    context = iree_session().context if host == "iree" else core.Context()
    context.load_all_available_dialects()
    return context
