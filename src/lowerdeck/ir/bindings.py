"""The one place that imports MLIR's Python bindings. `LOWERDECK_MLIR` chooses whose."""

from __future__ import annotations

import gc
import os
from functools import partial
from importlib import import_module
from typing import Any

from lowerdeck import startup
from lowerdeck.errors import MissingDependencyError, UsageError, unknown_name

SETTING = "LOWERDECK_MLIR"
INSTALL_UPSTREAM = "micromamba create -n mlir -c conda-forge mlir-python-bindings pip"

_PACKAGES = {"iree": "iree.compiler", "upstream": "mlir"}
_REMEDIES = {
    "iree": f"run `pip install 'iree-base-compiler==3.11.*'`, or set {SETTING}=upstream",
    "upstream": f"put your build's `mlir` package on PYTHONPATH, or run `{INSTALL_UPSTREAM}`",
}
# The parser loads any other dialect when it meets it, but `index` comes only with `transform`.
_BUILT_DIALECTS = (
    "affine", "amdgpu", "arith", "bufferization", "cf", "complex", "func", "gpu", "linalg", "llvm",
    "math", "memref", "nvgpu", "nvvm", "rocdl", "scf", "tensor", "transform", "ub", "vector",
)  # fmt: skip

host = os.environ.get(SETTING) or "iree"


def _import(module: str) -> Any:
    if host not in _PACKAGES:
        raise UsageError(unknown_name(f"{SETTING} host", host, _PACKAGES))
    try:
        return import_module(f"{_PACKAGES[host]}.{module}")
    except ImportError as failure:
        message = f"cannot import the {host} host's bindings ({failure}): {_REMEDIES[host]}"
        raise MissingDependencyError(message) from None


# NumPy takes as long to import as the bindings do, and only a few attribute builders use it.
with startup.deferring("numpy"):
    core = _import("ir")
passmanager = _import("passmanager")
rewrite = _import("rewrite")

_globals = _import("_mlir_libs._mlir").globals
_view_packages = _globals.dialect_search_modules
if startup.owns_process and host == "iree":
    # Touching an op imports its dialect's generated classes, which our passes never use.
    _globals.dialect_search_modules = []

if host == "iree":
    # Its `linalg` and `iree_gpu` views register one builder twice, which would fail the second.
    core.register_attribute_builder = partial(core.register_attribute_builder, replace=True)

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


def new_context() -> Any:
    if host != "iree":
        return core.Context()
    # IREE has dozens more, and `canonicalize` pays for each one that is loaded.
    context = core.Context(load_on_create_dialects=[])
    for dialect in _BUILT_DIALECTS:
        context.get_dialect_descriptor(dialect)
    return context


def use_generated_views() -> None:
    """Lets ops come as their dialects' generated classes, which users' passes may expect."""
    if not _globals.dialect_search_modules:
        _globals.dialect_search_modules = _view_packages


def native_library_folder() -> str:
    return str(_import("_mlir_libs").__path__[0])
