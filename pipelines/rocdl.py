"""The pipeline for AMD GPUs."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck.passes.base import option
from lowerdeck.pipelines.lowering import LoweringOptions


@dataclass(frozen=True)
class LowerToROCDL(LoweringOptions):
    """Lowers GPU kernels to the LLVM and ROCDL dialects, and leaves host code as it is."""

    name = "lower-to-rocdl"

    chip: str = option("gfx942", "The AMD chip to compile for.")
