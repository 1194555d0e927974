"""Finds the `scf.for` in an `scf.while` that counts."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.indexing.arithmetic import signed_range
from lowerdeck.analysis.indexing.ordering import is_pure
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.ir import build
from lowerdeck.ir.editing import clone_body, is_defined_inside, replace_op
from lowerdeck.passes.tuning.kernel_pass import KernelPass

_LONGEST_ARRAY = 1 << 62
"""A size may be any index, but no memory holds an array that is as long as this."""


class RaiseCountedLoops(KernelPass):
    """Turns `while counter < stop`, with a fixed step, into `scf.for`.

    The bound and the step must be defined before the loop, the counter must be proved to rise
    without wrapping, and its last value must not be used.
    """

    name = "raise-counted-loops"
    needs = ("scf.while",)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        # Outer loops first: their counters may bound the inner ones, which they copy.
        kept = 0
        while loops := ir.find(kernel, "scf.while")[kept:]:
            kept += not _count(loops[0], kernel)


def _count(loop: ir.Operation, kernel: ir.Operation) -> bool:
    """Replaces `while counter < stop: ...; counter += step`, and says whether it did."""
    before, after = ir.body(loop, 0), ir.body(loop, 1)
    *tests, condition = ir.ops_in(before)
    again, *passed = condition.operands
    compare = ir.defining_op(again)
    if passed != list(before.arguments) or not all(map(is_pure, tests)):
        return False
    if compare is None or compare.name != "arith.cmpi" or compare.operands[0] not in passed:
        return False
    position, stop = passed.index(compare.operands[0]), compare.operands[1]
    counter = after.arguments[position]
    increment = ir.defining_op(ir.terminator(after).operands[position])
    if increment is None or increment.name != "arith.addi":
        return False
    steps = [operand for operand in increment.operands if operand != counter]
    if len(steps) != 1 or any(is_defined_inside(value, loop) for value in (stop, *steps)):
        return False
    initial = list(loop.operands)
    start = initial.pop(position)
    if not _counts_up(build.predicate(compare), start, stop, steps[0], IndexAnalysis(kernel)):
        ir.remark(loop, "the loop stays a while: its counter is not proved to rise and never wrap")
        return False
    if ir.users(loop.results[position]):
        ir.remark(loop, "the loop stays a while: its counter's last value is used")
        return False

    def iteration(count: ir.Value, *carried: ir.Value) -> list[ir.Value]:
        yielded = clone_body(after, [*carried[:position], count, *carried[position:]])
        del yielded[position]
        return yielded

    with build.before(loop):
        results = build.for_(start, stop, steps[0], iteration, initial)
    replace_op(loop, [*results[:position], stop, *results[position:]])
    loop.erase()
    return True


def _counts_up(
    predicate: str, start: ir.Value, stop: ir.Value, step: ir.Value, analysis: IndexAnalysis
) -> bool:
    """`scf.for` compares with signs, and assumes that its counter rises and never wraps."""
    first, limit, stride = map(analysis.signed, (start, stop, step))
    is_signed = predicate == "slt" or (predicate == "ult" and min(first.low, limit.low) >= 0)
    maker = ir.defining_op(stop)
    highest = _LONGEST_ARRAY if maker is not None and maker.name == "memref.dim" else limit.high
    fits = highest - 1 + stride.high <= signed_range(ir.bit_width(stop.type))[1]
    return is_signed and stride.low > 0 and fits
