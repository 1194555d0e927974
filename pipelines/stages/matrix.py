"""Lowers the ops that drive tensor cores and their copy engine."""

from __future__ import annotations

from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def matrix(options: LoweringOptions) -> Pipeline:
    return Pipeline()
