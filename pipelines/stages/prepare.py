"""Brings device code into one form: whole kernels inside a `gpu.module`."""

from __future__ import annotations

from lowerdeck.passes.cast_address_spaces import CastAddressSpaces
from lowerdeck.passes.check_device_code import CheckDeviceCode
from lowerdeck.passes.inline_device_functions import InlineDeviceFunctions
from lowerdeck.passes.lower_reshapes import LowerReshapes
from lowerdeck.passes.lower_to_loops import LowerToLoops
from lowerdeck.passes.normalize_layouts import NormalizeLayouts
from lowerdeck.passes.outline_kernels import OutlineKernels
from lowerdeck.passes.record_kernel_signatures import RecordKernelSignatures
from lowerdeck.passes.sink_workgroup_buffers import SinkWorkgroupBuffers
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def prepare(options: LoweringOptions) -> Pipeline:
    return Pipeline.of(
        SinkWorkgroupBuffers(),
        OutlineKernels(),
        Pipeline.of(CastAddressSpaces()).nested("gpu.module"),
        InlineDeviceFunctions(),
        NormalizeLayouts(),
        CheckDeviceCode(options.chip),
        LowerReshapes(),
        LowerToLoops(),
        RecordKernelSignatures(),
    )
