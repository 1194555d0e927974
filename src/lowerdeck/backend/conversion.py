"""Runs IREE's conversion to the LLVM dialect on one `gpu.module`, without its liberties."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.backend import kernel_attributes
from lowerdeck.backend.fusion import keep_products_rounded
from lowerdeck.backend.hal_target import executable_target
from lowerdeck.ir import build, llvm
from lowerdeck.targets import Target

_PREPARATIONS = {
    "expand-strided-metadata": {
        "memref.subview", "memref.expand_shape", "memref.collapse_shape",
        "memref.extract_strided_metadata",
    },
    "affine-expand-index-ops": {"affine.delinearize_index", "affine.linearize_index"},
}  # fmt: skip

# The conversion refuses these intrinsics, which every chip has, and it would move each static
# workgroup global into its own pool. They cross it disguised as calls.
_DISGUISED = frozenset({
    "llvm.intr.ceil", "llvm.intr.copysign", "llvm.intr.fabs", "llvm.intr.floor", "llvm.intr.round",
    "llvm.intr.roundeven", "llvm.intr.sqrt", "llvm.mlir.addressof",
})  # fmt: skip
_DISGUISE = "lowerdeck.attributes"

_PARAMETER_WIDTHS = (1, 8, 16, 32, 64)


def convert_to_llvm(gpu_module: ir.Operation, target: Target) -> None:
    # The conversion takes a whole module, and would give host functions IREE's calling convention.
    scratch = ir.Module.create(gpu_module.location)
    hal_target = ir.Attribute.parse(executable_target(target))
    scratch.operation.attributes["hal.executable.target"] = hal_target
    copy = gpu_module.clone(ir.InsertionPoint(scratch.body)).operation
    names = ir.op_names(copy)
    if names & _DISGUISED:
        _disguise(copy)
    held_back = kernel_attributes.hold_back(copy)
    ir.run_native(scratch, _pipeline(names, target))

    # This leaves behind the pool that the NVVM conversion declares outside the `gpu.module`.
    [converted] = ir.gpu_modules(scratch)
    _repair(converted, target)
    kernel_attributes.restore(converted, held_back, target)
    for kernel in ir.kernels(converted):
        _widen_odd_parameters(kernel)
    for op in ir.ops_in(ir.body(gpu_module)):
        op.erase()
    for op in ir.ops_in(ir.body(converted)):
        ir.body(gpu_module).append(op)


def _pipeline(names: set[str], target: Target) -> str:
    passes = [name for name, roots in _PREPARATIONS.items() if roots & names]
    dialects = {name.partition(".")[0] for name in names}
    if passes or "affine" in dialects:
        passes.append("lower-affine")
    if not dialects.isdisjoint(("scf", "affine")):
        passes.append("convert-scf-to-cf")
    return ",".join([*passes, f"iree-convert-to-{target.dialect}", "reconcile-unrealized-casts"])


def _replace(op: ir.Operation, replacement: ir.Value) -> None:
    op.result.replace_all_uses_with(replacement)
    op.erase()


def _disguise(gpu_module: ir.Operation) -> None:
    for op in ir.find(gpu_module, *_DISGUISED):
        with build.before(op):
            call = llvm.intrinsic(op.name, list(op.operands), op.result.type)
        call.owner.attributes[_DISGUISE] = ir.DictAttr.get(llvm.attributes_of(op))
        _replace(op, call)


def _repair(gpu_module: ir.Operation, target: Target) -> None:
    ops = ir.walk(gpu_module)
    calls = [op for op in ops if op.name == "llvm.call_intrinsic" and _DISGUISE in op.attributes]
    keep_products_rounded(ops, target)
    for alloca in (op for op in ops if op.name == "llvm.alloca"):
        _move_to_stack(alloca, target)
    for call in calls:
        attributes = {named.name: named.attr for named in call.attributes[_DISGUISE]}
        with build.before(call):
            name = ir.attribute(call, "intrin")
            _replace(call, build.value(name, list(call.operands), call.result.type, **attributes))


def _move_to_stack(alloca: ir.Operation, target: Target) -> None:
    """AMD's code generator aborts on an alloca in any space but the private one."""
    declared, private = (
        alloca.result.type,
        ir.Type.parse(f"!llvm.ptr<{target.address_spaces.private}>"),
    )
    if declared != private:
        alloca.result.set_type(private)
        with ir.InsertionPoint.after(alloca), alloca.location:
            cast = build.op("llvm.addrspacecast", [alloca.result], [declared])
        alloca.result.replace_all_uses_except(cast.result, cast)


def _widen_odd_parameters(kernel: ir.Operation) -> None:
    """The code generator would declare an `i4` as `.u4`, which is not PTX."""
    for argument in ir.body(kernel).arguments:
        type_ = argument.type
        if (
            isinstance(type_, ir.IntegerType)
            and type_.width < 64
            and type_.width not in _PARAMETER_WIDTHS
        ):
            width = next(width for width in _PARAMETER_WIDTHS if width > type_.width)
            argument.set_type(build.int_type(width))
            with build.at_start(kernel):
                narrow = build.op("llvm.trunc", [argument], [type_])
            argument.replace_all_uses_except(narrow.result, narrow)
            llvm.update_kernel_type(kernel)
