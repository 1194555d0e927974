"""The pipeline for NVIDIA GPUs."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck.passes.base import option
from lowerdeck.pipelines.lowering import LoweringOptions


@dataclass(frozen=True)
class LowerToNVVM(LoweringOptions):
    """Lowers GPU kernels to the LLVM and NVVM dialects, and leaves host code as it is."""

    name = "lower-to-nvvm"

    chip: str = option("sm_90", "The NVIDIA chip to compile for.")
