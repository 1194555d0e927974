"""Leaves each kernel with no calls but those to declared functions."""

from __future__ import annotations

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter

from lowerdeck import ir
from lowerdeck.ir.editing import replace_op
from lowerdeck.ir.inlining import inline_body
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization import function_values

MAX_INLINED_OPS = 1_000_000

_Calls = dict[str, list[ir.Operation]]
"""For each function, its calls to functions that have a body."""


class InlineDeviceFunctions(Pass):
    """Inlines every call in a `gpu.module`, and removes the functions that are not kernels.

    The back ends take kernels only, so `no_inline` is overruled and recursion is an error. Unlike
    `inline`, this also puts a callee with branches inside structured control flow. An indirect
    call becomes a choice among the functions that `func.constant` names. Where the input has no
    kernel at all, its public functions stay, so that a pipeline shows how they are lowered.
    """

    name = "inline-device-functions"

    def run(self, module: ir.Operation) -> None:
        is_kept = ir.is_kernel if ir.kernels(module) else _is_public
        for gpu_module in ir.gpu_modules(module):
            if any(not ir.is_kernel(op) for op in _definitions(gpu_module).values()):
                _inline_all(gpu_module, is_kept)


def _is_public(function: ir.Operation) -> bool:
    return bool(ir.attribute(function, "sym_visibility", "public") == "public")


def _definitions(gpu_module: ir.Operation) -> dict[str, ir.Operation]:
    return {
        ir.symbol_name(op): op
        for op in ir.ops_in(ir.body(gpu_module))
        if op.name in ir.FUNCTIONS and op.regions[0].blocks
    }


def _callee(call: ir.Operation) -> str:
    return str(ir.attribute(call, "callee"))


def _inline_all(gpu_module: ir.Operation, is_kept: Callable[[ir.Operation], bool]) -> None:
    has_function_values = bool(ir.find(gpu_module, "func.constant", "func.call_indirect"))
    if has_function_values:
        function_values.call_directly(gpu_module)
    functions = _definitions(gpu_module)
    calls = _reachable_calls(functions, [name for name in functions if is_kept(functions[name])])
    order = _callees_first(calls)
    _check_size(functions, calls, order)
    for name in order:
        for call in calls[name]:
            replace_op(call, inline_body(call, functions[_callee(call)]))
            call.erase()
    for function in functions.values():
        if not is_kept(function):
            function.erase()
        elif has_function_values:
            function_values.finish_numbering(function)


def _reachable_calls(functions: dict[str, ir.Operation], roots: list[str]) -> _Calls:
    calls: _Calls = {}
    pending = list(roots)
    while pending:
        if (name := pending.pop()) not in calls:
            ops = ir.walk(functions[name])
            for op in ops:
                taken = op.name == "llvm.mlir.addressof" and ir.attribute(op, "global_name")
                if taken in functions:
                    raise ir.error(op, "device code cannot take the address of a function")
            calls[name] = [
                op
                for op in ops
                if op.name in ("func.call", "llvm.call") and _callee(op) in functions
            ]
            pending += map(_callee, calls[name])
    return calls


def _callees_first(calls: _Calls) -> list[str]:
    graph = {name: [_callee(call) for call in made] for name, made in calls.items()}
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as failure:
        callee, caller = failure.args[1][:2]
        call = next(call for call in calls[caller] if _callee(call) == callee)
        message = f"this call to '{callee}' is recursive, and device functions must be inlined"
        raise ir.error(call, message) from None


def _check_size(functions: dict[str, ir.Operation], calls: _Calls, order: list[str]) -> None:
    sizes: dict[str, int] = {}
    for name in order:
        added = sum(sizes[_callee(call)] for call in calls[name])
        if added > MAX_INLINED_OPS:
            message = f"inlining would add more than the limit of {MAX_INLINED_OPS} ops to '{name}'"
            raise ir.error(functions[name], message)
        sizes[name] = added + len(ir.walk(functions[name]))
