"""From tensors to buffers, such that a function leaves its arguments alone and owns its results."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.ir import build
from lowerdeck.ir.constants import elements_of, is_resource
from lowerdeck.passes.linalg import host_code
from lowerdeck.passes.linalg.tensors import fuse_on_tensors

_BUFFERIZE = (
    "one-shot-bufferize{bufferize-function-boundaries allow-return-allocs-from-loops "
    "allow-unknown-ops function-boundary-type-conversion=identity-layout-map}"
)


def bufferize(module: ir.Operation) -> None:
    host_code.inline_calls(module)
    result_types = {}
    for function in host_code.functions_with_tensors(module):
        result_types[ir.symbol_name(function)] = ir.attribute(function, "function_type").results
        _protect_arguments(function)
        _lower_front_end_leftovers(function, module)
        fuse_on_tensors(function)
    for function in host_code.functions(module):
        if not len(function.regions[0].blocks):  # MLIR would take it to write its arguments.
            _mark_tensor_arguments(function, {"bufferization.access": "read"})
    ir.run_native(module, _BUFFERIZE)

    for function in host_code.functions(module):
        if (name := ir.symbol_name(function)) in result_types:
            ir.run_native(function, "canonicalize")
            _refuse_remaining_tensors(function)
            for terminator in ir.find(function, "func.return"):
                _return_new_buffers(terminator, result_types[name])
            host_code.copy_with_linalg(function)
    if any(map(_may_have_temporaries, host_code.functions(module))):
        from lowerdeck.passes.insert_deallocs import InsertDeallocs

        InsertDeallocs().run(module)


def _may_have_temporaries(function: ir.Operation) -> bool:
    """False for the common function that returns all it allocates, which needs no analysis."""
    buffers = [op.result for op in ir.find(function, "memref.alloc")]
    returned = all(any(op.name == "func.return" for op in ir.users(b)) for b in buffers)
    return (
        not returned or len(function.regions[0].blocks) > 1 or bool(ir.find(function, "func.call"))
    )


def _mark_tensor_arguments(function: ir.Operation, mark: dict[str, object]) -> None:
    attributes = ir.attribute(function, "arg_attrs") and function.attributes["arg_attrs"]
    updated = []
    for number, type_ in enumerate(ir.attribute(function, "function_type").inputs):
        own = {named.name: named.attr for named in attributes[number]} if attributes else {}
        updated.append(own | mark if ir.is_tensor(type_) else own)
    function.attributes["arg_attrs"] = ir.to_attribute(updated)


def _protect_arguments(function: ir.Operation) -> None:
    _mark_tensor_arguments(function, {"bufferization.writable": False})
    arguments = list(ir.body(function).arguments)
    for op in ir.find(function, "bufferization.materialize_in_destination"):
        if len(op.results) and op.operands[1] in arguments:  # Only its value is kept.
            op.result.replace_all_uses_with(op.operands[0])
            op.erase()


def _lower_front_end_leftovers(function: ir.Operation, module: ir.Operation) -> None:
    """The ops that the usual lowerings to linalg leave behind."""
    if ir.find(function, "tosa.const", "tosa.apply_scale"):
        ir.run_native(function, "tosa-to-arith{include-apply-rescale}")
    for load in ir.find(function, "ml_program.global_load", "ml_program.global_load_const"):
        variable = ir.SymbolTable(module)[ir.attribute(load, "global")]
        value = elements_of(variable, "value")
        is_given = isinstance(value, ir.DenseElementsAttr) or is_resource(value)
        if is_given and "is_mutable" not in variable.attributes:
            with build.before(load):
                constant = build.value("arith.constant", [], load.result.type, value=value)
            load.result.replace_all_uses_with(constant)
            load.erase()


def _refuse_remaining_tensors(function: ir.Operation) -> None:
    for op in ir.walk(function):
        types = [value.type for value in (*op.operands, *op.results)]
        if any(map(ir.is_tensor, types)) and not op.name.startswith("bufferization."):
            raise ir.error(
                op,
                f"MLIR cannot bufferise {op.name}: lower it to linalg.generic or to memrefs first",
            )


def _return_new_buffers(terminator: ir.Operation, old_types: Sequence[ir.Type]) -> None:
    """Copies each former tensor that may be an argument, a constant or another result."""
    returned: set[ir.Value] = set()
    for number, (value, old_type) in enumerate(zip(terminator.operands, old_types, strict=True)):
        sources = origins(value) if isinstance(old_type, ir.RankedTensorType) else set()
        makers = [ir.defining_op(source) for source in sources]
        if sources & returned or not all(
            op is not None and op.name == "memref.alloc" for op in makers
        ):
            with build.before(terminator):
                terminator.operands[number] = _copy_of(value)
        else:
            returned |= sources


def _copy_of(source: ir.Value) -> ir.Value:
    type_ = source.type
    sizes = [build.dim(source, axis) for axis in range(type_.rank) if type_.is_dynamic_dim(axis)]
    buffer = build.value("memref.alloc", sizes, type_, segments=(len(sizes), 0))
    host_code.assign("linalg.copy", source, buffer)
    return buffer
