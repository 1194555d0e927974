"""Inlines the functions that declare workgroup memory.

Where a callee's buffers go, and which barriers they need, differs from one kernel and one call to
the next. Functions that only receive or return workgroup memory stay as they are.
"""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.control_flow import callee, symbol_table
from lowerdeck.analysis.shared_memory import is_declaration
from lowerdeck.ir.inlining import inline_body


def inline_callees(
    function: ir.Operation, calls: list[ir.Operation], rewriter: ir.Rewriter
) -> bool:
    """Brings all memory behind `calls` into `function`. Returns whether there was any."""
    declaring: dict[ir.Operation, bool] = {}
    inlined = False
    while needed := [call for call in calls if _reaches_memory(call, declaring, ())]:
        for call in needed:
            rewriter.replace_op(call, inline_body(call, callee(call)))
        calls, inlined = ir.find(function, "func.call"), True
    return inlined


def inline_into_callers(function: ir.Operation, rewriter: ir.Rewriter) -> None:
    table, name = symbol_table(function), ir.symbol_name(function)
    for call in ir.find(table, "func.call"):
        if ir.attribute(call, "callee") == name and symbol_table(call) == table:
            rewriter.replace_op(call, inline_body(call, function))


def _reaches_memory(
    call: ir.Operation, declaring: dict[ir.Operation, bool], active: tuple[ir.Operation, ...]
) -> bool:
    """`declaring` keeps the answer for each function, and `active` is the chain of callers."""
    function = callee(call)
    if function is None or function in active:
        return False
    if function not in declaring:
        ops = ir.walk(function)
        calls = [op for op in ops if op.name == "func.call"]
        through_calls = [_reaches_memory(op, declaring, (*active, function)) for op in calls]
        declaring[function] = any(through_calls) or any(map(is_declaration, ops))
        if declaring[function] and any(callee(op) in (*active, function) for op in calls):
            name = ir.symbol_name(function)
            raise ir.error(function, f"@{name} is recursive, so it cannot declare workgroup memory")
    return declaring[function]
