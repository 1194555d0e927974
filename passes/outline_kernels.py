"""Turns each `gpu.launch` into a kernel and its launch."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.passes.base import Pass


class OutlineKernels(Pass):
    """Outlines each `gpu.launch` of host code, with the constants that it uses."""

    name = "outline-kernels"

    def run(self, module: ir.Operation) -> None:
        host = (op for op in ir.ops_in(ir.body(module)) if op.name != "gpu.module")
        if any(ir.find(op, "gpu.launch") for op in host):
            ir.run_native(module, "gpu-launch-sink-index-computations,gpu-kernel-outlining")
