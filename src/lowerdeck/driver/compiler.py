"""Compiles one source for one target."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import read_kernel_specs
from lowerdeck.driver.lowered_code import LoweredCode
from lowerdeck.errors import CompileError
from lowerdeck.files import Source, StrPath
from lowerdeck.ir import bindings
from lowerdeck.ir.names import name_arguments
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Hook
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.runtime.program import Program
from lowerdeck.targets import Target

if TYPE_CHECKING:
    from lowerdeck.runtime.host.plan import HostFunction

# A context never frees a type, attribute or location, so a long-lived process moves on to new ones.
_COMPILATIONS_PER_CONTEXT = 2000

_compilations = itertools.count(1)


def compile(
    source: Source | str | os.PathLike[str] | ir.Module,
    target: str = "sm_90",
    opt_level: int = 2,
    *,
    hooks: Sequence[Hook] = (),
    plugins: Sequence[StrPath] = (),
    **options: Any,
) -> Program:
    """Compiles in this process and without the cache, so that `hooks` see every step."""
    for plugin in plugins:
        from lowerdeck.pipelines.plugins import load_plugin

        load_plugin(plugin)
    lowering = lowering_for(target, opt_level=opt_level, **options)
    return compile_source(Source.of(source), lowering, hooks)


def compile_source(
    source: Source, lowering: LoweringOptions, hooks: Sequence[Hook] = ()
) -> Program:
    bindings.require_iree("compiling")
    with ir.context_lock:
        if next(_compilations) % _COMPILATIONS_PER_CONTEXT == 0:
            ir.default_context.cache_clear()
        module = ir.parse(source)
        if isinstance(source.content, str):
            name_arguments(module, source.content)
        try:
            lowering.build().run(module, hooks)
            return program_from(module, lowering.target)
        except CompileError as refusal:
            refusal.sources.update(source.texts)
            raise


def program_from(lowered: ir.Operation, target: Target) -> Program:
    """The program of a module that has been through a lowering pipeline."""
    with lowered.context, lowered.location:
        specs, functions = read_kernel_specs(lowered), _host_functions(lowered)
        return Program(target, LoweredCode(lowered, target), specs, functions)


def _host_functions(lowered: ir.Operation) -> Iterator[HostFunction]:
    """Nothing is imported or read until the first is asked for."""
    from lowerdeck.analysis.host_functions import extract_host_functions

    yield from extract_host_functions(lowered)
