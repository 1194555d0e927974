"""Makes kernels fast, and adds the specialised entries."""

from __future__ import annotations

from lowerdeck.passes.annotate_alignment import AnnotateAlignment
from lowerdeck.passes.pack_half_arithmetic import PackHalfArithmetic
from lowerdeck.passes.pad_shared_memory import PadSharedMemory
from lowerdeck.passes.remove_needless_barriers import RemoveNeedlessBarriers
from lowerdeck.passes.vectorize_accesses import VectorizeAccesses
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def optimize(options: LoweringOptions) -> Pipeline:
    """`canonicalize` is left out: some of its folds change how a result is rounded."""
    if options.opt_level == 0:
        return Pipeline()
    chip, specialises = options.chip, options.opt_level == 2
    return Pipeline.of(
        RemoveNeedlessBarriers(),
        _specialisation(chip) if specialises else Pipeline(),
        VectorizeAccesses(chip),
        PackHalfArithmetic(chip),
        AnnotateAlignment(chip),
        PadSharedMemory(chip, entries_only=specialises),
        Pipeline.of("cse").nested("gpu.module") if specialises else Pipeline(),
    )


def _specialisation(chip: str) -> Pipeline:
    """Imported on demand, since its passes take longer to import than -O1 takes to run."""
    from lowerdeck.pipelines.stages.specialisation import specialisation

    return specialisation(chip)
