"""Converts device code to the LLVM dialect."""

from __future__ import annotations

from lowerdeck.passes.convert_kernels_to_llvm import ConvertKernelsToLLVM
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def convert(options: LoweringOptions) -> Pipeline:
    return Pipeline.of("convert-scf-to-cf", ConvertKernelsToLLVM(options.chip)).nested("gpu.module")
