"""Lowers every op to those that the conversion takes."""

from __future__ import annotations

from lowerdeck.passes.expand_arithmetic import ExpandArithmetic
from lowerdeck.passes.lower_debug_ops import LowerDebugOps
from lowerdeck.passes.lower_math import LowerMath
from lowerdeck.passes.lower_small_floats import LowerSmallFloats
from lowerdeck.passes.lower_subgroup_mma import LowerSubgroupMma
from lowerdeck.passes.lower_subgroup_ops import LowerSubgroupOps
from lowerdeck.passes.lower_vector_ops import LowerVectorOps
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def legalize(options: LoweringOptions) -> Pipeline:
    # Each pass may build ops that a later one lowers.
    return Pipeline.of(
        LowerSubgroupMma(options.chip),
        LowerVectorOps(),
        LowerSubgroupOps(options.chip),
        LowerDebugOps(options.chip),
        ExpandArithmetic(),
        LowerSmallFloats(options.chip),
        LowerMath(options.chip),
    )
