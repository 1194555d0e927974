"""Makes kernels fast, and adds the specialised entries."""

from __future__ import annotations

from lowerdeck.passes.annotate_alignment import AnnotateAlignment
from lowerdeck.passes.annotate_arguments import AnnotateArguments
from lowerdeck.passes.hoist_invariants import HoistInvariants
from lowerdeck.passes.hoist_loads import HoistLoads
from lowerdeck.passes.merge_threads import MergeThreads
from lowerdeck.passes.narrow_indices import NarrowIndices
from lowerdeck.passes.pack_half_arithmetic import PackHalfArithmetic
from lowerdeck.passes.pad_shared_memory import PadSharedMemory
from lowerdeck.passes.promote_accumulators import PromoteAccumulators
from lowerdeck.passes.raise_counted_loops import RaiseCountedLoops
from lowerdeck.passes.remove_needless_barriers import RemoveNeedlessBarriers
from lowerdeck.passes.sink_stores import SinkStores
from lowerdeck.passes.specialize_kernels import SpecializeKernels
from lowerdeck.passes.structure_control_flow import StructureControlFlow
from lowerdeck.passes.unroll_loops import UnrollLoops
from lowerdeck.passes.vectorize_accesses import VectorizeAccesses
from lowerdeck.passes.vectorize_strided_loops import VectorizeStridedLoops
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline

_UNROLLED_BEFORE_MERGING = 512
"""Enough for the taps of a small filter, whose loads the merged threads can then share."""


def optimize(options: LoweringOptions) -> Pipeline:
    """`canonicalize` is left out: some of its folds change how a result is rounded."""
    if options.opt_level == 0:
        return Pipeline()
    chip, specialises = options.chip, options.opt_level == 2
    # The general entry of a specialised kernel seldom runs, so it is kept quick to compile.
    specialise = Pipeline.of(
        StructureControlFlow(chip),
        HoistInvariants(chip),
        RaiseCountedLoops(chip),
        _native("cse"),
        SinkStores(chip),
        SpecializeKernels(chip),
        PromoteAccumulators(chip, entries_only=True),
        UnrollLoops(chip, entries_only=True, max_loads=0, max_ops=_UNROLLED_BEFORE_MERGING),
        MergeThreads(chip),
        VectorizeStridedLoops(chip, entries_only=True),
        _native("lower-affine", "cse"),
        NarrowIndices(chip, entries_only=True),
        UnrollLoops(chip, entries_only=True),
        HoistLoads(chip, entries_only=True),
        AnnotateArguments(chip, entries_only=True),
    )
    return Pipeline.of(
        RemoveNeedlessBarriers(),
        specialise if specialises else Pipeline(),
        VectorizeAccesses(chip),
        PackHalfArithmetic(chip),
        AnnotateAlignment(chip),
        PadSharedMemory(chip, entries_only=specialises),
        _native("cse") if specialises else Pipeline(),
    )


def _native(*names: str) -> Pipeline:
    return Pipeline.of(*names).nested("gpu.module")
