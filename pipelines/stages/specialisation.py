"""The part of the `optimize` stage that makes and tunes the specialised entries."""

from __future__ import annotations

from lowerdeck.passes.annotate_arguments import AnnotateArguments
from lowerdeck.passes.hoist_invariants import HoistInvariants
from lowerdeck.passes.hoist_loads import HoistLoads
from lowerdeck.passes.merge_threads import MergeThreads
from lowerdeck.passes.narrow_indices import NarrowIndices
from lowerdeck.passes.promote_accumulators import PromoteAccumulators
from lowerdeck.passes.raise_counted_loops import RaiseCountedLoops
from lowerdeck.passes.sink_stores import SinkStores
from lowerdeck.passes.specialize_kernels import SpecializeKernels
from lowerdeck.passes.structure_control_flow import StructureControlFlow
from lowerdeck.passes.unroll_loops import UnrollLoops
from lowerdeck.passes.vectorize_strided_loops import VectorizeStridedLoops
from lowerdeck.pipelines.pipeline import Pipeline

_UNROLLED_BEFORE_MERGING = 512
"""Enough for the taps of a small filter, whose loads the merged threads can then share."""


def specialisation(chip: str) -> Pipeline:
    # The general entry of a specialised kernel seldom runs, so it is kept quick to compile.
    return Pipeline.of(
        StructureControlFlow(chip),
        HoistInvariants(chip),
        RaiseCountedLoops(chip),
        Pipeline.of("cse").nested("gpu.module"),
        SinkStores(chip),
        SpecializeKernels(chip),
        PromoteAccumulators(chip, entries_only=True),
        UnrollLoops(chip, entries_only=True, max_loads=0, max_ops=_UNROLLED_BEFORE_MERGING),
        MergeThreads(chip),
        VectorizeStridedLoops(chip, entries_only=True),
        Pipeline.of("lower-affine", "cse").nested("gpu.module"),
        NarrowIndices(chip, entries_only=True),
        UnrollLoops(chip, entries_only=True),
        HoistLoads(chip, entries_only=True),
        AnnotateArguments(chip, entries_only=True),
    )
