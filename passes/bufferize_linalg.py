from __future__ import annotations

from lowerdeck import ir
from lowerdeck.passes.base import Pass
from lowerdeck.passes.linalg import host_code


class BufferizeLinalg(Pass):
    """Turn the tensors of host functions into memrefs, and free the temporary ones.

    Linalg ops become `linalg.generic`, and elementwise ones are fused, before MLIR's one-shot
    bufferisation and `insert-deallocs` run. A tensor argument becomes a row-major memref that is
    never written. Each tensor result becomes a new buffer that the caller owns.
    """

    name = "bufferize-linalg"

    def run(self, module: ir.Operation) -> None:
        if host_code.functions_with_tensors(module):
            from lowerdeck.passes.linalg.bufferization import bufferize

            bufferize(module)
