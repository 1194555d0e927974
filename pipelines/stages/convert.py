"""Converts device code to the LLVM dialect."""

from __future__ import annotations

from lowerdeck.passes.convert_kernels_to_llvm import ConvertKernelsToLLVM
from lowerdeck.passes.legalize_symbol_names import LegalizeSymbolNames
from lowerdeck.passes.lower_atomics import LowerAtomics
from lowerdeck.passes.pass_tensor_maps_by_value import PassTensorMapsByValue
from lowerdeck.passes.use_bare_pointers import UseBarePointers
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def convert(options: LoweringOptions) -> Pipeline:
    return Pipeline.of(
        LowerAtomics(options.chip),
        ConvertKernelsToLLVM(options.chip),
        PassTensorMapsByValue(),
        *([UseBarePointers()] if options.bare_pointers else []),
        LegalizeSymbolNames(),
    )
