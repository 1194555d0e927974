"""Gives workgroup and private buffers their storage."""

from __future__ import annotations

from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def memory(options: LoweringOptions) -> Pipeline:
    return Pipeline()
