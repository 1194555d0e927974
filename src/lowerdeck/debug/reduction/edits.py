"""The ways to make IR smaller. An edit may leave it invalid, in which case it is thrown away."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from lowerdeck import ir
from lowerdeck.debug.reduction import branches
from lowerdeck.ir import build
from lowerdeck.ir.editing import attributes_of

_MODULES = ("builtin.module", "gpu.module")
_DOOMED = "lowerdeck.doomed"
_SYMBOL = re.compile(r'@([\w$.\-]+)|@"([^"]*)"')


class Edit(NamedTuple):
    name: str
    sites: Callable[[ir.Operation], Sequence[Any]]
    """The places in a module where the edit may apply, in program order."""
    apply: Callable[[ir.Operation, Sequence[Any]], None]


def check_valid(module: ir.Operation) -> None:
    ir.verify(module)
    for loop in ir.find(module, "scf.for"):
        if ir.constant_int(loop.operands[2]) == 0:  # The verifier lets this pass.
            raise ir.error(loop, "this loop never ends")


def _ops(module: ir.Operation) -> list[ir.Operation]:
    """All but the module and the terminators."""
    return [
        op
        for op in ir.walk(module)[1:]
        if op.parent.name in _MODULES or op != ir.terminator(op.block)
    ]


def _delete_ops(module: ir.Operation, ops: Sequence[ir.Operation]) -> None:
    for op in reversed(ops):
        if "sym_name" in op.attributes:
            op.attributes[_DOOMED] = ir.UnitAttr.get()
        elif _replace_results(op):
            op.erase()
    _delete_doomed_symbols(module)


def _delete_doomed_symbols(module: ir.Operation) -> None:
    """Deletes the marked symbols that nothing refers to, and unmarks the rest."""
    ops = ir.walk(module)
    if not (doomed := [op for op in ops if _DOOMED in op.attributes]):
        return
    referred = {
        plain or quoted
        for op in ops
        for attribute in attributes_of(op).values()
        if isinstance(attribute, ir.SymbolRefAttr | ir.FlatSymbolRefAttr)
        for plain, quoted in _SYMBOL.findall(str(attribute))
    }
    for op in reversed(doomed):
        del op.attributes[_DOOMED]
        if ir.symbol_name(op) not in referred:
            op.erase()


def _replace_results(op: ir.Operation) -> bool:
    """Gives the users of `op` other values, and returns whether it has none left."""
    used = [result for result in op.results if _is_used(result)]
    stand_ins = [_stand_in(result.type, op) for result in used]
    if any(value is None for value in stand_ins):
        return False
    for result, value in zip(used, stand_ins, strict=True):
        result.replace_all_uses_with(value)
    return not any(map(_is_used, used))


def _is_used(value: ir.Value) -> bool:
    return any(True for _ in value.uses)


def _stand_in(type_: ir.Type, op: ir.Operation) -> ir.Value | None:
    """A value in scope at `op`: an operand, an argument, an earlier result or a constant."""
    function = ir.ancestor(op, *ir.FUNCTIONS)
    if function is None:
        return None
    entry = ir.body(function)
    for value in (*op.operands, *entry.arguments):
        if value.type == type_:
            return value
    outermost = op
    while outermost.parent != function:
        outermost = outermost.parent
    for earlier in entry.operations:
        if earlier.operation == outermost:
            break
        if matching := [result for result in earlier.results if result.type == type_]:
            return matching[0]
    if function.name == "llvm.func" and len(op.operands):
        with build.at_start(function):
            return build.value("llvm.mlir.zero", [], type_)
    is_number = isinstance(ir.element_type(type_), ir.IntegerType | ir.IndexType | ir.FloatType)
    is_array = isinstance(type_, ir.ShapedType) and not isinstance(type_, ir.VectorType)
    if op.name.endswith(".constant") or is_array or not is_number:
        return None
    with build.at_start(function):
        return build.constant(1, type_)


def _bypass_ops(_: ir.Operation, ops: Sequence[ir.Operation]) -> None:
    """Uses the last value of the same type in place of each op: this sees through memory too."""
    for op in reversed(ops):
        if len(op.results) != 1:
            continue
        earlier = ir.ops_in(op.block)
        values = [
            *op.block.arguments,
            *(r for other in earlier[: earlier.index(op)] for r in other.results),
        ]
        if matching := [value for value in values if value.type == op.result.type]:
            op.result.replace_all_uses_with(matching[-1])
            op.erase()


def _regions(module: ir.Operation) -> list[ir.Block]:
    """The regions of one block that could stand in place of their op."""
    return [
        region.blocks[0]
        for op in _ops(module)
        if "sym_name" not in op.attributes and op.name not in _MODULES
        for region in op.regions
        if len(region.blocks) == 1 and len(region.blocks[0].operations) > 0
    ]


def _inline_regions(_: ir.Operation, blocks: Sequence[ir.Block]) -> None:
    one_each = {block.owner.operation: block for block in blocks}
    for op, block in reversed(one_each.items()):
        arguments = [argument for argument in block.arguments if _is_used(argument)]
        stand_ins = [_stand_in(argument.type, op) for argument in arguments]
        if any(value is None for value in stand_ins):
            continue
        for argument, value in zip(arguments, stand_ins, strict=True):
            argument.replace_all_uses_with(value)
        *inner, end = ir.ops_in(block)
        for moved in inner:
            moved.move_before(op)
        for result, value in zip(op.results, end.operands, strict=False):
            if result.type == value.type:
                result.replace_all_uses_with(value)
        if _replace_results(op):
            op.erase()


def _functions(module: ir.Operation) -> list[ir.Operation]:
    return [op for op in ir.find(module, "gpu.func", "func.func") if len(op.regions[0].blocks)]


def _unused_arguments(module: ir.Operation) -> list[tuple[ir.Operation, int]]:
    return [
        (function, number)
        for function in _functions(module)
        for number in range(len(ir.attribute(function, "function_type").inputs))
        if not _is_used(ir.body(function).arguments[number])
    ]


def _delete_arguments(_: ir.Operation, arguments: Sequence[tuple[ir.Operation, int]]) -> None:
    for function, number in reversed(arguments):
        type_ = ir.attribute(function, "function_type")
        ir.body(function).erase_argument(number)
        _set_type(function, _without(type_.inputs, number), type_.results)
        if "arg_attrs" in function.attributes:
            kept = _without(function.attributes["arg_attrs"], number)
            function.attributes["arg_attrs"] = ir.ArrayAttr.get(kept)


def _delete_results(_: ir.Operation, functions: Sequence[ir.Operation]) -> None:
    for function in functions:
        for end in ir.find(function, "func.return", "gpu.return"):
            with build.before(end):
                build.op(end.name)
            end.erase()
        _set_type(function, ir.attribute(function, "function_type").inputs, [])


def _set_type(function: ir.Operation, inputs: list[ir.Type], results: list[ir.Type]) -> None:
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, results))


def _without(items: Iterable[Any], number: int) -> list[Any]:
    return [item for position, item in enumerate(items) if position != number]


def _extra_attributes(module: ir.Operation) -> list[tuple[ir.Operation, str]]:
    return [(op, name) for op in ir.walk(module) for name in attributes_of(op) if "." in name]


def _delete_attributes(_: ir.Operation, attributes: Sequence[tuple[ir.Operation, str]]) -> None:
    for op, name in attributes:
        del op.attributes[name]


def _ops_of_depth(depth: int) -> Callable[[ir.Operation], list[ir.Operation]]:
    def sites(module: ir.Operation) -> list[ir.Operation]:
        level = [module]
        for _ in range(depth):
            level = [
                inner for op in level if op.name in _MODULES for inner in ir.ops_in(ir.body(op))
            ]
        return level

    return sites


EDITS = (
    Edit("functions", _ops_of_depth(1), _delete_ops),
    Edit("kernels", _ops_of_depth(2), _delete_ops),
    Edit("ops", _ops, _delete_ops),
    Edit("regions", _regions, _inline_regions),
    Edit("branches", branches.branch_edges, branches.take_edges),
    Edit("blocks", branches.jumps, branches.join_blocks),
    Edit("values", _ops, _bypass_ops),
    Edit("results", _functions, _delete_results),
    Edit("arguments", _unused_arguments, _delete_arguments),
    Edit("attributes", _extra_attributes, _delete_attributes),
    Edit(
        "folding", lambda module: [module], lambda module, _: ir.run_native(module, "canonicalize")
    ),
)
