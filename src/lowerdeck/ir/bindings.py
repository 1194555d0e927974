"""The one place that imports MLIR's Python bindings."""

from __future__ import annotations

from functools import cache
from typing import Any

from iree.compiler import ir as core
from iree.compiler import passmanager, rewrite

__all__ = ["core", "iree_api", "iree_session", "new_context", "passmanager", "rewrite"]


def iree_api() -> Any:
    """IREE's embedding API, which holds the code generators."""
    from iree.compiler.api import ctypes_dl

    return ctypes_dl


@cache
def iree_session() -> Any:
    """Only the context of a session knows the target back ends."""
    return iree_api().Session()


def new_context() -> Any:
    context = iree_session().context
    context.load_all_available_dialects()
    return context
