"""Traps, assertions, and the calls that a run's own handlers answer."""

from __future__ import annotations

from lowerdeck.simulator import access
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.findings import Fault, Finding
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, Rule, rule
from lowerdeck.simulator.values import Array, Value, from_python, to_python


@rule("llvm.intr.trap", "llvm.intr.debugtrap", "llvm.unreachable", "abort")
def _trap(op: Op) -> Effect:
    action = "reaches unreachable code" if op.name == "llvm.unreachable" else "traps"

    def trap(threads: Threads) -> None:
        raise Fault(Finding("trap", threads.event(0, action)))

    return Effect(trap)


@rule("__assertfail", "__assert_fail")
def _fail_assertion(_: Op) -> Effect:
    def fail(threads: Threads, message: Array, *_: Array) -> None:
        text = access.load_string(threads, int(message[0]))
        raise Fault(Finding("assertion", threads.event(0, f"fails the assertion {text!r}")))

    return Effect(fail)


def external_call(op: Op, built_in: Rule | None) -> Effect:
    """A call of a declared function by host code. The run's handlers come before `built_in`."""
    meaning = built_in(op) if built_in else None

    def call(threads: Threads, *operands: Value) -> Value | None:
        machine = threads.batch.machine
        threads.batch.changes += 1
        if handler := machine.externals.get(op.name):
            machine.call_location = op.location
            try:
                result = handler(*map(to_python, operands))
            finally:
                machine.call_location = None
            return from_python(result, op.result_type) if op.has_result else None
        if meaning is None:
            raise op.unsupported(f"the external function '{op.name}'")
        value: Value | None = (
            meaning.run(threads, *operands) if isinstance(meaning, Effect) else meaning(*operands)
        )
        return value

    return Effect(call)
