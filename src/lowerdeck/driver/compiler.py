"""Compiles one source for one target."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from lowerdeck import ir
from lowerdeck.analysis.host_functions import extract_host_functions
from lowerdeck.analysis.kernel_spec import read_kernel_specs
from lowerdeck.driver.lowered_code import LoweredCode
from lowerdeck.errors import CompileError
from lowerdeck.files import Source
from lowerdeck.ir.names import name_arguments
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.nvvm import LowerToNVVM
from lowerdeck.pipelines.pipeline import Hook
from lowerdeck.pipelines.rocdl import LowerToROCDL
from lowerdeck.runtime.program import Program
from lowerdeck.targets import Target, get_target

_LOWERINGS = {lowering.name: lowering for lowering in (LowerToNVVM, LowerToROCDL)}


def lowering_for(chip: str, **options: Any) -> LoweringOptions:
    """The pipeline of `chip`'s vendor, with `options`."""
    return _LOWERINGS[get_target(chip).pipeline](chip, **options)


def as_source(source: Source | str | os.PathLike[str] | ir.Module) -> Source:
    """A module is copied by way of its text, since it may belong to any context."""
    if isinstance(source, Source):
        return source
    if isinstance(source, str):
        return Source.from_text(source)
    if isinstance(source, os.PathLike):
        return Source.read(source)
    return Source("<module>", source.operation.get_asm(enable_debug_info=True))


def compile(
    source: Source | str | os.PathLike[str] | ir.Module,
    target: str = "sm_90",
    opt_level: int = 2,
    *,
    hooks: Sequence[Hook] = (),
    **options: Any,
) -> Program:
    """Compiles MLIR text, a file or a module. `options` are those of `lower-to-nvvm`."""
    lowering = lowering_for(target, opt_level=opt_level, **options)
    source = as_source(source)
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
        specs, functions = read_kernel_specs(lowered), extract_host_functions(lowered)
        return Program(target, LoweredCode(lowered, target), specs, functions)
