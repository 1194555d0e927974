"""The one place that imports MLIR's Python bindings. `LOWERDECK_MLIR` chooses whose."""

from __future__ import annotations

import gc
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

_PREDATES_22 = not hasattr(rewrite, "RewritePatternSet")


def require_iree(job: str) -> None:
    if host != "iree":
        raise MissingDependencyError(f"{job} needs IREE's back end: run it with {SETTING}=iree")


def refuse_if_too_old(job: str, failure: Exception) -> None:
    """Blames the host, where `failure` is a part of MLIR that upstream's gained later."""
    if host == "iree":
        return
    message = str(failure)
    lacks_api = isinstance(failure, AttributeError) and "'mlir." in message
    # Before 22, running native passes invalidates more handles than it does now.
    if _PREDATES_22 and (lacks_api or "has been invalidated" in message):
        need = f"{job} needs the bindings of MLIR 22 or later ({message})"
        raise MissingDependencyError(need) from failure
    if isinstance(failure, core.MLIRError) and message.startswith("Unable to parse"):
        reason = failure.error_diagnostics[0].message
        raise MissingDependencyError(
            f"{job} needs a newer MLIR than this host's: {reason}"
        ) from None


def drop_unreachable_handles() -> None:
    """Call this after leaving handles to ops in reference cycles, while the ops still exist.

    Before 22, collecting a freed op's handle invalidates that of any new op at the same address.
    """
    if _PREDATES_22:
        gc.collect()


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
