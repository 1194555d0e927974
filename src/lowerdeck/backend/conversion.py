"""Runs IREE's conversion to the LLVM dialect on one `gpu.module`, without its liberties."""

from __future__ import annotations

import re
from dataclasses import replace

from lowerdeck import ir
from lowerdeck.backend import kernel_attributes, repairs
from lowerdeck.backend.fusion import keep_products_rounded
from lowerdeck.backend.hal_target import executable_target
from lowerdeck.errors import CompileError, Diagnostic
from lowerdeck.ir.traversal import OpsByName
from lowerdeck.targets import Target

_PREPARATIONS = {
    "expand-strided-metadata": {
        "memref.subview", "memref.expand_shape", "memref.collapse_shape",
        "memref.extract_strided_metadata",
    },
    "affine-expand-index-ops": {"affine.delinearize_index", "affine.linearize_index"},
}  # fmt: skip
_FEW_BRANCHES = 16


def convert_to_llvm(gpu_module: ir.Operation, target: Target) -> None:
    # The conversion takes a whole module, and would give host functions IREE's calling convention.
    scratch = ir.Module.create(gpu_module.location)
    hal_target = ir.Attribute.parse(executable_target(target))
    scratch.operation.attributes["hal.executable.target"] = hal_target
    copy = gpu_module.clone(ir.InsertionPoint(scratch.body)).operation
    ops = OpsByName(copy)
    reversing = {ir.symbol_name(k) for k in ir.kernels(copy) if repairs.may_stride_backwards(k)}
    repairs.disguise_refused_ops(ops)
    held_back = kernel_attributes.hold_back(copy)

    try:
        if preparations := _preparations(ops.names):
            ir.run_native(scratch, ",".join(preparations))
        _keep_blocks_apart(copy)
        ir.run_native(scratch, f"iree-convert-to-{target.dialect},reconcile-unrealized-casts")
    except CompileError as failure:
        raise CompileError(_reworded(found, target) for found in failure.diagnostics) from None

    # This leaves behind the pool that the NVVM conversion declares outside the `gpu.module`.
    [converted] = ir.gpu_modules(scratch)
    kernel_attributes.restore(converted, held_back, target)
    ops = OpsByName(converted)
    repairs.reveal_disguised_ops(ops)
    repairs.move_allocas_to_stack(ops, target)
    repairs.keep_passthrus(ops)
    for kernel in ir.kernels(converted):
        keep_products_rounded(kernel, target)
        repairs.widen_odd_parameters(kernel)
        if ir.symbol_name(kernel) in reversing:
            repairs.allow_negative_offsets(kernel)
    for op in ir.ops_in(ir.body(gpu_module)):
        op.erase()
    for op in ir.ops_in(ir.body(converted)):
        ir.body(gpu_module).append(op)


def _preparations(names: set[str]) -> list[str]:
    passes = [name for name, roots in _PREPARATIONS.items() if roots & names]
    dialects = {name.partition(".")[0] for name in names}
    if passes or "affine" in dialects:
        passes.append("lower-affine")
    if not dialects.isdisjoint(("scf", "affine")):
        passes.append("convert-scf-to-cf")
    return passes


def _keep_blocks_apart(gpu_module: ir.Operation) -> None:
    """The conversion merges blocks that are alike, and on long chains of them never finishes."""
    branches = ir.find(gpu_module, "cf.br")
    if len(branches) > _FEW_BRANCHES:
        for number, branch in enumerate(branches):
            branch.attributes["serial"] = ir.to_attribute(number)


def _reworded(diagnostic: Diagnostic, target: Target) -> Diagnostic:
    """MLIR's message goes on to print the half-converted op."""
    refused = re.match(r"failed to legalize operation ('[^']*')", diagnostic.message)
    if refused is None:
        return diagnostic
    return replace(diagnostic, message=f"cannot lower this {refused[1]} for {target.chip}")
