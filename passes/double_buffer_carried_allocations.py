from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.passes.base import Pass
from lowerdeck.passes.shared_memory.double_buffering import double_buffer


class DoubleBufferCarriedAllocations(Pass):
    """Alternate between two buffers where a device loop passes a new one to its next iteration.

    Bufferization writes such loops: each iteration allocates its result and frees the one before.
    A kernel has no heap, and one fixed buffer would be overwritten while it is still being read.
    """

    name = "double-buffer-carried-allocations"

    def run(self, module: ir.Operation) -> None:
        for gpu_module in ir.gpu_modules(module):
            for function in ir.ops_in(ir.body(gpu_module)):
                for replaced in double_buffer(function, ir.find(function, *ALLOCATIONS)):
                    replaced.erase()
