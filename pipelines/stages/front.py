"""From linalg in host functions to kernels and their launches."""

from __future__ import annotations

from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def front(options: LoweringOptions) -> Pipeline:
    return Pipeline()
