from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.passes.base import PatternPass, option
from lowerdeck.passes.patterns.convert_to_dynamic_shared_memory import (
    populate_convert_to_dynamic_shared_memory_patterns,
)
from lowerdeck.passes.shared_memory.globals import erase_unused_workgroup_globals
from lowerdeck.passes.sink_workgroup_buffers import SinkWorkgroupBuffers
from lowerdeck.targets import get_target


@dataclass(frozen=True)
class ConvertToDynamicSharedMemory(PatternPass):
    """Put each kernel's workgroup buffers in one dynamic pool.

    Allocs, allocas, attributions and globals become views of `gpu.dynamic_shared_memory`. Buffers
    whose lifetimes do not overlap share bytes, with a barrier where they change hands, and buffers
    that nothing reads are removed. The kernel's `lowerdeck.shared_bytes` gives the size of the
    pool; its launches ask for that much more, and the user's own dynamic memory comes after it.
    Functions that declare workgroup memory are inlined.
    """

    name = "convert-to-dynamic-shared-memory"

    chip: str = option("", "The chip whose limit each kernel must fit. By default there is none.")

    def populate(self, patterns: ir.PatternSet) -> None:
        target = get_target(self.chip) if self.chip else None
        populate_convert_to_dynamic_shared_memory_patterns(patterns, target)

    def run(self, module: ir.Operation) -> None:
        SinkWorkgroupBuffers().run(module)
        super().run(module)
        erase_unused_workgroup_globals(module)
