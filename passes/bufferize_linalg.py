from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.base import Pass
from lowerdeck.passes.linalg import host_code

_BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
    "allow-unknown-ops function-boundary-type-conversion=identity-layout-map}"
)
_DEALLOCATE = (
    "canonicalize,ownership-based-buffer-deallocation,canonicalize,"
    "buffer-deallocation-simplification"
)
_CLEAN_UP = "cse,canonicalize,optimize-allocation-liveness"
_MANUAL = "bufferization.manual_deallocation"


@dataclass(frozen=True)
class BufferizeLinalg(Pass):
    """Turns the tensors of host functions into memrefs, and frees the temporary ones.

    Linalg ops become `linalg.generic`, and elementwise ones are fused, before MLIR's one-shot
    bufferisation and ownership-based deallocation run. A tensor argument becomes a row-major
    memref that is never written. Each tensor result becomes a new buffer that the caller owns.
    """

    name = "bufferize-linalg"

    def run(self, module: ir.Operation) -> None:
        if not _with_tensors(module):
            return
        from lowerdeck.passes.linalg.tensors import fuse_on_tensors

        host_code.inline_calls(module)
        names = set()
        for function in _with_tensors(module):
            names.add(ir.symbol_name(function))
            _protect_arguments(function)
            _leave_frees_to_their_author(function)
            fuse_on_tensors(function)
        ir.run_native(module, _BUFFERIZE)

        functions = [f for f in host_code.functions(module) if ir.symbol_name(f) in names]
        for function in functions:
            ir.run_native(function, _DEALLOCATE)
        ir.run_native(module, "bufferization-lower-deallocations")
        for function in functions:
            ir.run_native(function, "canonicalize")
            _expand_clones(function)
            host_code.copy_with_linalg(function)
            ir.run_native(function, _CLEAN_UP)


def _with_tensors(module: ir.Operation) -> list[ir.Operation]:
    found = host_code.functions_with(module, "tensor.", "bufferization.to_", "bufferization.alloc_")
    for function in host_code.functions(module):
        signature = ir.attribute(function, "function_type")
        takes_tensors = any(map(_is_tensor, [*signature.inputs, *signature.results]))
        if takes_tensors and len(function.regions[0].blocks) and function not in found:
            found.append(function)
    return found


def _is_tensor(type_: ir.Type) -> bool:
    return isinstance(type_, ir.RankedTensorType | ir.UnrankedTensorType)


def _protect_arguments(function: ir.Operation) -> None:
    arguments = ir.body(function).arguments
    attributes = ir.attribute(function, "arg_attrs") and function.attributes["arg_attrs"]
    updated = []
    for number, argument in enumerate(arguments):
        own = {named.name: named.attr for named in attributes[number]} if attributes else {}
        updated.append(
            own | {"bufferization.writable": False} if _is_tensor(argument.type) else own
        )
    function.attributes["arg_attrs"] = ir.to_attribute(updated)
    for op in ir.find(function, "bufferization.materialize_in_destination"):
        if len(op.results) and op.operands[1] in list(arguments):  # Only its value is kept.
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()


def _leave_frees_to_their_author(function: ir.Operation) -> None:
    """Deallocation by ownership refuses a function with frees that are not marked as manual."""
    frees = ir.find(function, "memref.dealloc", "gpu.dealloc")
    for op in [*frees, *ir.find(function, "memref.alloc", "gpu.alloc")] if frees else ():
        op.attributes[_MANUAL] = ir.UnitAttr.get()


def _expand_clones(function: ir.Operation) -> None:
    for clone in ir.find(function, "bufferization.clone"):
        source, type_ = clone.operands[0], clone.result.type
        with build.before(clone):
            sizes = [build.dim(source, i) for i in range(type_.rank) if type_.is_dynamic_dim(i)]
            dense = ir.MemRefType.get(type_.shape, type_.element_type, None, type_.memory_space)
            buffer = build.value("memref.alloc", sizes, dense, segments=(len(sizes), 0))
            host_code.assign("linalg.copy", source, buffer)
            if dense != type_:
                buffer = build.value("memref.cast", [buffer], type_)
        clone.result.replace_all_uses_with(buffer)
        clone.erase()
