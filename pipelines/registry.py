"""Finds passes and pipelines by name: ours, users' own, then MLIR's."""

from __future__ import annotations

import importlib
import inspect
import os
from functools import cache
from types import ModuleType
from typing import TypeAlias

from lowerdeck import passes
from lowerdeck.errors import UsageError, unknown_name
from lowerdeck.ir import bindings, native_passes
from lowerdeck.passes.base import Pass
from lowerdeck.pipelines.pipeline import NativePass, Pipeline
from lowerdeck.pipelines.recipe import Recipe

ENTRY_POINT_GROUP = "lowerdeck.passes"

Definition: TypeAlias = "type[Pass] | type[Recipe]"

_PIPELINE_MODULES = {"lower-to-nvvm": "nvvm", "lower-to-rocdl": "rocdl"}

_registered: dict[str, Definition] = {}


def register(definition: Definition) -> Definition:
    """Makes a user's pass or pipeline known to pipeline text. It also serves as a decorator."""
    bindings.use_generated_views()
    earlier = _registered.get(definition.name) or _built_in(definition.name)
    if earlier is not None and _origin(earlier) != _origin(definition):
        raise UsageError(f"the name {definition.name!r} is taken by {_origin(earlier)}")
    _registered[definition.name] = definition
    return definition


def _origin(definition: Definition) -> str:
    return f"{definition.__module__}.{definition.__qualname__}"


def definitions_in(module: ModuleType) -> list[Definition]:
    """The named passes and pipelines that `module` itself defines."""
    return [
        member
        for member in vars(module).values()
        if inspect.isclass(member)
        and issubclass(member, Pass | Recipe)
        and member.__module__ == module.__name__
        and "name" in vars(member)
    ]


@cache
def _built_in_modules() -> dict[str, str]:
    stems = [file[:-3] for file in os.listdir(passes.__path__[0]) if file.endswith(".py")]
    return {
        **{stem.replace("_", "-"): f"lowerdeck.passes.{stem}" for stem in sorted(stems)},
        **{name: f"lowerdeck.pipelines.{stem}" for name, stem in _PIPELINE_MODULES.items()},
    }


def _built_in(name: str) -> Definition | None:
    if name not in _built_in_modules():
        return None
    defined = definitions_in(importlib.import_module(_built_in_modules()[name]))
    return next((definition for definition in defined if definition.name == name), None)


def built_in_definitions() -> list[Definition]:
    return [definition for name in _built_in_modules() if (definition := _built_in(name))]


def _installed(name: str | None = None) -> list[Definition]:
    """Loads the entry point called `name`, or all of them."""
    from importlib.metadata import entry_points

    found = [e for e in entry_points(group=ENTRY_POINT_GROUP) if name in (None, e.name)]
    for entry in found:
        try:
            definition = entry.load()
        except Exception as failure:
            raise UsageError(f"cannot load the plugin {entry.value}: {failure!r}") from None
        if not (inspect.isclass(definition) and issubclass(definition, Pass | Recipe)):
            raise UsageError(f"the entry point {entry.name!r} must name a pass or a pipeline")
        if definition.name != entry.name:
            raise UsageError(f"the entry point {entry.name!r} names the pass {definition.name!r}")
        register(definition)
    return [_registered[entry.name] for entry in found]


def all_definitions() -> list[Definition]:
    _installed()
    return [*built_in_definitions(), *_registered.values()]


def names() -> list[str]:
    return [*(definition.name for definition in all_definitions()), *native_passes.summaries()]


def exists(name: str) -> bool:
    known = name in _registered or _built_in(name) or native_passes.exists(name)
    return bool(known or _installed(name))


def resolve(name: str, options: str = "", *, nest: bool = False) -> Pipeline:
    """The steps that `name{options}` stands for.

    With `nest`, a native pass that runs on one kind of op is nested on it, as a flag's is.
    """
    if not exists(name):
        native_passes.refuse_if_upstream_only(name)
        raise UsageError(unknown_name("pass", name, names()))
    if definition := _registered.get(name) or _built_in(name):
        configured = definition.from_options(options)
        return configured.build() if isinstance(configured, Recipe) else Pipeline.of(configured)
    native = NativePass(name, options)
    native_passes.check(str(native))
    anchor = native_passes.anchor(name) if nest else None
    return Pipeline.of(native).nested(anchor) if anchor else Pipeline.of(native)
