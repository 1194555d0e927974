"""Calls: what a callee does to its arguments, and what it returns, seen from the caller."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import ALWAYS, NEVER, Condition, Variable
from lowerdeck.analysis.ownership.effects import Effects
from lowerdeck.analysis.ownership.model import (
    Abstract,
    Allocation,
    Opaque,
    Owner,
    Reference,
    is_buffer,
)
from lowerdeck.analysis.ownership.state import State

OWNERSHIP = "lowerdeck.ownership"
"""On an argument or result of a declared function: "owned" if it changes hands, else "borrowed"."""


@dataclass(frozen=True)
class Summary:
    """A function's arguments and results, in terms of its own allocations and conditions."""

    arguments: list[Abstract]
    results: list[Abstract]
    has_runtime_library: Condition = NEVER


def summarize_declaration(function: ir.Operation) -> Summary:
    """By MLIR's convention a callee borrows its arguments. Its results could be anyone's."""
    signature = ir.attribute(function, "function_type")
    arguments: list[Abstract] = []
    for ownership in _ownerships(function, "arg_attrs", signature.inputs):
        argument = Allocation(function, Owner.CALLER, 0, ALWAYS, used=ALWAYS)
        argument.stored = ALWAYS if ownership == "owned" else NEVER
        arguments.append(Reference.to(argument))
    results: list[Abstract] = []
    for ownership in _ownerships(function, "res_attrs", signature.results):
        owner = Owner.NOBODY if ownership == "borrowed" else Owner.FUNCTION
        result = Allocation(function, owner, 0, ALWAYS, returned=ALWAYS)
        if ownership is None:
            advice = f'mark its result {{{OWNERSHIP} = "owned"}} or "borrowed"'
            result.doubt = function, f"the callee has no body; {advice}"
        results.append(Reference.to(result))
    return Summary(arguments, results)


def _ownerships(function: ir.Operation, name: str, types: list[ir.Type]) -> list[str | None]:
    marks = [marks.get(OWNERSHIP) for marks in ir.attribute(function, name, [{}] * len(types))]
    if any(mark not in ("owned", "borrowed", None) for mark in marks):
        raise ir.error(function, f'{OWNERSHIP} must be "owned" or "borrowed"')
    return marks


def first_guess(function: ir.Operation) -> Summary:
    """Stands for a recursive call until the function's own summary is known."""
    signature = ir.attribute(function, "function_type")
    return Summary([Opaque() for _ in signature.inputs], [Reference({}) for _ in signature.results])


class Call:
    """Replays a summary at one call."""

    def __init__(self, state: State, effects: Effects, op: ir.Operation, summary: Summary) -> None:
        self._state, self._effects, self._op, self._summary = state, effects, op, summary
        self._conditions: dict[Condition, Condition] = {}
        self._variables: dict[Variable, Condition] = {}
        self._scalars: dict[Hashable, Hashable] = {}
        self._allocations: dict[Allocation, Reference] = {}
        self._ruled_out: list[Condition] = []

    def apply(self) -> list[Abstract]:
        state, op, summary = self._state, self._op, self._summary
        first_copy = len(state.allocations)
        buffers = self._bind_arguments()
        copies = state.allocations[first_copy:]
        for formal, _ in buffers:
            with state.only_on(self._condition(formal.used)):
                state.use(self._allocations[formal], op)
        for formal, value in buffers:
            self._release(formal, value)
        results = [
            self._result(formal, type_)
            for formal, type_ in zip(summary.results, op.results.types, strict=True)
        ]
        returned = {key for item in results if isinstance(item, Reference) for key in item.targets}
        for copy in set(copies) - returned:
            copy.owner = Owner.UNKNOWN  # No value of the source names it: bufferization's affair.
        while self._ruled_out:
            (state.path & self._condition(self._ruled_out.pop())).rule_out()
        return results

    def _bind_arguments(self) -> list[tuple[Allocation, ir.Value]]:
        state, op, summary = self._state, self._op, self._summary
        if not summary.has_runtime_library.is_constant:
            self._variables[summary.has_runtime_library.variable] = state.has_runtime_library
        buffers = []
        for number, (formal, value) in enumerate(zip(summary.arguments, op.operands, strict=True)):
            if isinstance(formal, Condition):
                self._variables[formal.variable] = state.condition(value)
                state.decide(state.condition(value), op, f"argument {number} of this call is true")
                state.decide(
                    ~state.condition(value), op, f"argument {number} of this call is false"
                )
            elif isinstance(formal, Opaque):
                self._scalars[formal] = state.number(value)
            elif isinstance(formal, Reference) and is_buffer(value.type):
                (allocation,) = formal.targets
                pass_on = (
                    self._effects.overwritten if allocation.updates else self._effects.forwarded
                )
                actual = pass_on(op, number)
                assert isinstance(actual, Reference)
                self._allocations[allocation] = actual
                buffers.append((allocation, value))
        return buffers

    def _release(self, formal: Allocation, value: ir.Value) -> None:
        state, actual = self._state, self._allocations[formal]
        if formal.doubt:
            state.doubt(actual, *formal.doubt)
        with state.only_on(self._condition(formal.stored)):
            state.store(actual)
        with state.only_on(self._condition(formal.freed)):
            state.free(value, actual, self._op, formal.on_device)

    def _result(self, formal: Abstract, type_: ir.Type) -> Abstract:
        if isinstance(formal, Condition):
            return self._condition(formal)
        if not (isinstance(formal, Reference) and is_buffer(type_)):
            return self._state.unknown(type_, self._op)
        targets: dict[Allocation, Condition] = {}
        is_slice = formal.is_slice
        for allocation, paths in formal.targets.items():
            actual, taken = self._allocation(allocation), self._condition(paths)
            is_slice |= actual.is_slice
            for key, reaching in actual.targets.items():
                targets[key] = targets.get(key, NEVER) | (taken & reaching)
        return Reference({key: on for key, on in targets.items() if on is not NEVER}, is_slice)

    def _allocation(self, formal: Allocation) -> Reference:
        if formal not in self._allocations:
            actual = self._state.allocate(self._op, formal.owner)
            if formal.owner is Owner.FUNCTION:
                actual.created &= self._condition(formal.returned)
                actual.freed = actual.created & self._condition(formal.freed)
            actual.stored = self._condition(formal.stored)
            actual.on_device, actual.is_async = formal.on_device, formal.is_async
            actual.doubt = formal.doubt
            self._allocations[formal] = Reference.to(actual)
        return self._allocations[formal]

    def _condition(self, formal: Condition) -> Condition:
        return formal.substitute(self._variable, self._conditions)

    def _variable(self, formal: Variable) -> Condition:
        if formal not in self._variables:
            state, test = self._state, formal.comparison
            if test is None:
                actual = state.logic.unknown()
            else:
                lhs, rhs = self._scalar(test.lhs), self._scalar(test.rhs)
                actual = state.logic.compare(test.relation, lhs, rhs, test.is_unsigned)
            for outcome in (actual, ~actual):
                state.decide(outcome, self._op, "this call takes one of the callee's paths")
            self._variables[formal] = actual
            self._ruled_out += formal.ruled_out
        return self._variables[formal]

    def _scalar(self, formal: Hashable) -> Hashable:
        return formal if isinstance(formal, int) else self._scalars.setdefault(formal, Opaque())
