"""Chooses the pipeline for a chip."""

from __future__ import annotations

from typing import Any

from lowerdeck.errors import UsageError, unknown_name
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.nvvm import LowerToNVVM
from lowerdeck.pipelines.rocdl import LowerToROCDL
from lowerdeck.targets import get_target

_LOWERINGS = {lowering.name: lowering for lowering in (LowerToNVVM, LowerToROCDL)}


def lowering_for(chip: str, **options: Any) -> LoweringOptions:
    """The pipeline of `chip`'s vendor, with `options`."""
    lowering = _LOWERINGS[get_target(chip).pipeline]
    known = [option.field for option in lowering.options()]
    for name in options:
        if name not in known:
            raise UsageError(unknown_name("option", name, known))
    return lowering(chip, **options)
