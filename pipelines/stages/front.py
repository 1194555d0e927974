"""From linalg in host functions to kernels and their launches."""

from __future__ import annotations

from lowerdeck.passes.bufferize_linalg import BufferizeLinalg
from lowerdeck.passes.convert_linalg_to_gpu import ConvertLinalgToGpu
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def front(options: LoweringOptions) -> Pipeline:
    return Pipeline.of(BufferizeLinalg(), ConvertLinalgToGpu(options.chip, options.schedule))
