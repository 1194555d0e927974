from __future__ import annotations

from lowerdeck import ir
from lowerdeck.passes.base import PatternPass
from lowerdeck.passes.patterns.drop_shared_memory_deallocs import (
    populate_drop_shared_memory_deallocs_patterns,
)


class DropSharedMemoryDeallocs(PatternPass):
    """Remove the deallocs of workgroup memory.

    A block holds its workgroup memory until it ends, so there is nothing to free. Both spellings
    of the space count, `#gpu.address_space<workgroup>` and `3`, and so does a cast of such memory
    to the generic space. Every other dealloc stays.
    """

    name = "drop-shared-memory-deallocs"

    def populate(self, patterns: ir.PatternSet) -> None:
        populate_drop_shared_memory_deallocs_patterns(patterns)
