"""Passes memrefs through calls and returns in the generic address space.

A callee then has one signature, whichever memory its callers hold, and it is the signature that a
device library compiled from CUDA or HIP has. Bodies keep their types: casts go on both sides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, partial

from lowerdeck import ir
from lowerdeck.analysis.control_flow import lookup
from lowerdeck.analysis.memory_spaces import in_space
from lowerdeck.ir import build, memrefs

_AMD_BUFFER_SPACES = (7, 8, 9)


def populate_cast_address_spaces_patterns(patterns: ir.PatternSet) -> None:
    """Rewrites each `func.call` that passes or returns a memref with a space, and its callee.

    Kernels, functions that nothing calls and those of a `func.constant` keep their signatures.
    """
    ir.add_pattern(patterns, "func.call", partial(_cast_call, cache(_function_values)))


def _function_values(table: ir.Operation) -> set[str]:
    return {ir.attribute(constant, "value") for constant in ir.find(table, "func.constant")}


def _cast_call(
    function_values: Callable[[ir.Operation], set[str]], call: ir.Operation, rewriter: ir.Rewriter
) -> bool:
    if not _any_has_space(value.type for value in (*call.operands, *call.results)):
        return False
    function = lookup(call, "callee")
    if function is None or ir.is_kernel(function):
        return False
    if ir.symbol_name(function) in function_values(function.parent):
        return False
    _cast_function(function)
    _cast_operands_to_generic(call)
    with ir.InsertionPoint.after(call):
        _receive_as_generic(call.results)
    return True


def _cast_function(function: ir.Operation) -> None:
    signature = ir.attribute(function, "function_type")
    if not _any_has_space((*signature.inputs, *signature.results)):
        return
    inputs, results = (list(map(_generic, side)) for side in (signature.inputs, signature.results))
    function.attributes["function_type"] = ir.to_attribute(ir.FunctionType.get(inputs, results))
    blocks = list(function.regions[0].blocks)
    if blocks:
        with build.at_start(function):
            _receive_as_generic(blocks[0].arguments)
    for end in map(ir.terminator, blocks):
        if end.name == "func.return":
            _cast_operands_to_generic(end)


def _cast_operands_to_generic(op: ir.Operation) -> None:
    with build.before(op):
        for index, operand in enumerate(list(op.operands)):
            op.operands[index] = memrefs.cast_space(operand, _generic(operand.type))


def _receive_as_generic(values: Iterable[ir.Value]) -> None:
    """Makes `values` generic, and casts them back for their users."""
    for value in values:
        memrefs.move_to_space(value, _generic(value.type))


def _any_has_space(types: Iterable[ir.Type]) -> bool:
    return any(_generic(type_) != type_ for type_ in types)


def _generic(type_: ir.Type) -> ir.Type:
    space = type_.memory_space if ir.is_memref(type_) else None
    return type_ if space is None or _is_buffer_descriptor(space) else in_space(type_, None)


def _is_buffer_descriptor(space: ir.Attribute) -> bool:
    """AMD's buffer resources are wider than a generic pointer, so no cast can hold them."""
    if isinstance(space, ir.IntegerAttr):
        return space.value in _AMD_BUFFER_SPACES
    return str(space).startswith("#amdgpu.address_space")
