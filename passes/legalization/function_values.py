"""Function values as numbers, so that every call is direct and can be inlined."""

from __future__ import annotations

from functools import partial

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.passes.legalization.rules import Replacement, all_values, apply_rules


def call_directly(gpu_module: ir.Operation) -> None:
    """An indirect call chooses among the functions of its type whose value is taken."""
    taken = {
        ir.attribute(op, "value"): op.result.type for op in ir.find(gpu_module, "func.constant")
    }
    rules = {"func.constant": partial(_number, taken), "func.call_indirect": partial(_call, taken)}
    apply_rules(gpu_module, rules)


def finish_numbering(kernel: ir.Operation) -> None:
    """Waits until inlining is over, so that no function's own type has to change."""
    for value in all_values(kernel):
        if isinstance(value.type, ir.FunctionType):
            if value in list(ir.body(kernel).arguments):
                raise ir.error(value, "a kernel cannot take a function as an argument")
            value.set_type(build.index_type())
    apply_rules(kernel, {"builtin.unrealized_conversion_cast": _drop_idle_cast})


def _number(taken: dict[str, ir.Type], op: ir.Operation) -> Replacement:
    number = build.constant(list(taken).index(ir.attribute(op, "value")))
    return llvm.across_conversion(number, op.result.type)


def _call(taken: dict[str, ir.Type], op: ir.Operation) -> Replacement:
    callee, *arguments = op.operands
    candidates = [(n, name) for n, name in enumerate(taken) if taken[name] == callee.type]
    if not candidates:
        raise ir.error(op, "device code can call only the functions that a func.constant names")
    chosen = llvm.across_conversion(callee, build.index_type())
    types = [result.type for result in op.results]

    def choose(among: list[tuple[int, str]]) -> list[ir.Value]:
        (number, name), *others = among

        def call() -> list[ir.Value]:
            symbol = ir.FlatSymbolRefAttr.get(name)
            return list(build.op("func.call", arguments, types, callee=symbol).results)

        if not others:
            return call()
        return build.if_(build.compare("eq", chosen, number), call, partial(choose, others), types)

    return choose(candidates)


def _drop_idle_cast(op: ir.Operation) -> Replacement:
    is_idle = [item.type for item in op.operands] == [item.type for item in op.results]
    return list(op.operands) if is_idle else None
