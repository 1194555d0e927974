"""Lowers every op to those that the conversion takes."""

from __future__ import annotations

from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def legalize(options: LoweringOptions) -> Pipeline:
    return Pipeline.of("expand-strided-metadata", "lower-affine").nested("gpu.module")
