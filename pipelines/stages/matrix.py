"""Lowers the ops that drive tensor cores and their copy engine, where the conversion cannot."""

from __future__ import annotations

from lowerdeck.passes.lower_bf16_mma_sync import LowerBf16MmaSync
from lowerdeck.passes.lower_hopper_ops import LowerHopperOps
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def matrix(options: LoweringOptions) -> Pipeline:
    return Pipeline.of(
        LowerHopperOps(options.chip), Pipeline.of(LowerBf16MmaSync()).nested("gpu.module")
    )
