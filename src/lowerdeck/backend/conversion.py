"""Runs IREE's conversion to the LLVM dialect on one `gpu.module`."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.backend.hal_target import executable_target
from lowerdeck.targets import Target


def convert_to_llvm(gpu_module: ir.Operation, target: Target) -> None:
    # The conversion takes a whole module, and would give host functions IREE's calling convention.
    scratch = ir.Module.create(gpu_module.location)
    scratch.operation.attributes["hal.executable.target"] = ir.Attribute.parse(
        executable_target(target)
    )
    gpu_module.clone(ir.InsertionPoint(scratch.body))
    ir.run_native(scratch, f"iree-convert-to-{target.dialect},reconcile-unrealized-casts")
    [converted] = ir.gpu_modules(scratch)
    for op in ir.ops_in(ir.body(gpu_module)):
        op.erase()
    for op in ir.ops_in(ir.body(converted)):
        ir.body(gpu_module).append(op)
