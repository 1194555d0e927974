"""MLIR passes and pipelines that lower GPU kernels to NVIDIA and AMD."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from lowerdeck import ir as ir
    from lowerdeck.debug.isolation import Isolation as Isolation
    from lowerdeck.driver.checking import check as check
    from lowerdeck.errors import CompileError as CompileError
    from lowerdeck.errors import CompilerCrash as CompilerCrash
    from lowerdeck.errors import DeviceError as DeviceError
    from lowerdeck.errors import Error as Error
    from lowerdeck.errors import LaunchError as LaunchError
    from lowerdeck.errors import UsageError as UsageError
    from lowerdeck.jobs.api import compile as compile
    from lowerdeck.jobs.api import compile_many as compile_many
    from lowerdeck.passes.base import Pass as Pass
    from lowerdeck.passes.base import PatternPass as PatternPass
    from lowerdeck.passes.base import TargetPass as TargetPass
    from lowerdeck.passes.base import option as option
    from lowerdeck.pipelines.pipeline import Pipeline as Pipeline
    from lowerdeck.pipelines.recipe import Recipe as Recipe
    from lowerdeck.pipelines.registry import register as register
    from lowerdeck.runtime.bundle import load as load
    from lowerdeck.runtime.program import Program as Program

# Each name is imported when first used, so that running a bundle never loads MLIR.
_EXPORTS = {
    "debug.isolation": ("Isolation",),
    "jobs.api": ("compile", "compile_many"),
    "driver.checking": ("check",),
    "errors": (
        "Error",
        "CompileError",
        "CompilerCrash",
        "DeviceError",
        "LaunchError",
        "UsageError",
    ),
    "passes.base": ("Pass", "PatternPass", "TargetPass", "option"),
    "pipelines.pipeline": ("Pipeline",),
    "pipelines.recipe": ("Recipe",),
    "pipelines.registry": ("register",),
    "runtime.bundle": ("load",),
    "runtime.program": ("Program",),
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names}


def __getattr__(name: str) -> Any:
    if name == "ir":
        return importlib.import_module(f"{__name__}.ir")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
