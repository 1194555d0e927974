"""Lowers the ops that drive Hopper's tensor cores and their copy engine."""

from __future__ import annotations

from lowerdeck.passes.lower_hopper_ops import LowerHopperOps
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def matrix(options: LoweringOptions) -> Pipeline:
    return Pipeline.of(LowerHopperOps(options.chip))
