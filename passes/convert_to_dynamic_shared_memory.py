from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from lowerdeck import ir
from lowerdeck.passes.base import Pass, option
from lowerdeck.passes.patterns.convert_to_dynamic_shared_memory import (
    populate_convert_to_dynamic_shared_memory_patterns,
)
from lowerdeck.passes.shared_memory.globals import erase_unused_workgroup_globals
from lowerdeck.passes.sink_workgroup_buffers import SinkWorkgroupBuffers
from lowerdeck.targets import get_target


@dataclass(frozen=True)
class ConvertToDynamicSharedMemory(Pass):
    """Put each kernel's workgroup buffers in one dynamic pool.

    Allocs, allocas, attributions and globals become views of `gpu.dynamic_shared_memory`. Buffers
    whose lifetimes do not overlap share bytes, with a barrier where they change hands, and buffers
    that nothing reads are removed. The kernel's `lowerdeck.shared_bytes` gives the size of the
    pool; its launches ask for that much more, and the user's own dynamic memory comes after it.
    Functions that declare workgroup memory are inlined.
    """

    name = "convert-to-dynamic-shared-memory"

    chip: str = option("", "The chip whose limit each kernel must fit. By default there is none.")

    def run(self, module: ir.Operation) -> None:
        target = get_target(self.chip) if self.chip else None
        # Where the pass is nested on a function or a `gpu.module`, its launches lie outside it.
        top = module
        while top.attached and top.parent is not None:
            top = top.parent
        populate = populate_convert_to_dynamic_shared_memory_patterns
        SinkWorkgroupBuffers().run(module)
        ir.apply_patterns(top, partial(populate, target=target, within=module))
        erase_unused_workgroup_globals(module)
