"""Brings device code into one form: whole kernels inside a `gpu.module`."""

from __future__ import annotations

from lowerdeck.passes.record_kernel_signatures import RecordKernelSignatures
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def prepare(options: LoweringOptions) -> Pipeline:
    return Pipeline.of("gpu-kernel-outlining", RecordKernelSignatures())
