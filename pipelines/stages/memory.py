"""Gives workgroup, private and global buffers their storage."""

from __future__ import annotations

from lowerdeck.passes.allocate_private_memory import AllocatePrivateMemory
from lowerdeck.passes.convert_to_dynamic_shared_memory import ConvertToDynamicSharedMemory
from lowerdeck.passes.double_buffer_carried_allocations import DoubleBufferCarriedAllocations
from lowerdeck.passes.drop_shared_memory_deallocs import DropSharedMemoryDeallocs
from lowerdeck.passes.lower_dynamic_shared_memory import LowerDynamicSharedMemory
from lowerdeck.passes.place_device_globals import PlaceDeviceGlobals
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.pipeline import Pipeline


def memory(options: LoweringOptions) -> Pipeline:
    return Pipeline.of(
        Pipeline.of(DropSharedMemoryDeallocs()).nested("gpu.module"),
        DoubleBufferCarriedAllocations(),
        ConvertToDynamicSharedMemory(options.chip),
        LowerDynamicSharedMemory(options.chip),
        AllocatePrivateMemory(options.chip),
        PlaceDeviceGlobals(),
    )
