"""Analyses every function of a module, callees first."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.ownership import graphs
from lowerdeck.analysis.ownership.calls import Summary, first_guess, summarize_declaration
from lowerdeck.analysis.ownership.conditions import TooComplexError
from lowerdeck.analysis.ownership.copies import find_copies
from lowerdeck.analysis.ownership.findings import report
from lowerdeck.analysis.ownership.interpreter import Interpreter
from lowerdeck.analysis.ownership.model import Finding
from lowerdeck.analysis.ownership.state import State

_RECURSION_ROUNDS = 3

OVERWHELMED = (TooComplexError, RecursionError)


@dataclass(frozen=True)
class FunctionOwnership:
    function: ir.Operation
    state: State | None
    """None if the function has too many interlocking paths to follow."""
    findings: list[Finding]


def analyze_ownership(root: ir.Operation) -> list[FunctionOwnership]:
    """One entry for each function with a body at or under `root`, in program order."""
    functions = ir.find(root, "func.func", "gpu.func")
    by_name = {(function.parent, ir.symbol_name(function)): function for function in functions}
    callees: dict[ir.Operation, ir.Operation] = {}
    call_graph: dict[ir.Operation, list[ir.Operation]] = {function: [] for function in functions}
    for function in functions:
        for call in ir.find(function, "func.call"):
            if (callee := by_name.get((function.parent, ir.attribute(call, "callee")))) is not None:
                callees[call] = callee
                call_graph[function].append(callee)

    order = graphs.postorder(functions, call_graph, set(functions))
    rank = {function: index for index, function in enumerate(order)}
    recurses = any(
        rank[callee] >= rank[caller] for caller in order for callee in call_graph[caller]
    )
    summaries: dict[ir.Operation | None, Summary | None] = {
        function: (first_guess if _has_body(function) else summarize_declaration)(function)
        for function in functions
    }
    copies = find_copies(root)
    results = {}
    for function in list(filter(_has_body, order)) * (_RECURSION_ROUNDS if recurses else 1):
        state = State(function, len(ir.walk(function)))
        interpreter = Interpreter(state, copies, lambda call: summaries.get(callees.get(call)))
        try:
            summaries[function] = interpreter.run()
            results[function] = FunctionOwnership(function, state, report(state))
        except OVERWHELMED:
            summaries[function] = None
            results[function] = FunctionOwnership(function, None, [too_complex(function)])
    return [results[function] for function in functions if function in results]


def too_complex(function: ir.Operation) -> Finding:
    message = f"cannot decide ownership in @{ir.symbol_name(function)}: its paths are too entangled"
    return Finding(function, message, is_certain=False)


def _has_body(function: ir.Operation) -> bool:
    return len(function.regions[0].blocks) > 0
