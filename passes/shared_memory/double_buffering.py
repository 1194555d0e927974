"""Gives two fixed buffers to an allocation whose result the next iteration of a loop reads."""

from __future__ import annotations

from collections.abc import Iterable

from lowerdeck import ir
from lowerdeck.analysis.aliases import trace
from lowerdeck.analysis.allocations import carried_arguments
from lowerdeck.analysis.control_flow import LOOPS
from lowerdeck.analysis.uniformity import Uniformity
from lowerdeck.ir import build


def double_buffer(kernel: ir.Operation, allocations: Iterable[ir.Operation]) -> list[ir.Operation]:
    """Replaces those `allocations` that need a pair. Returns them for the caller to erase."""
    replaced, pending = [], list(allocations)
    while pending:
        allocation = pending.pop()
        loop = ir.ancestor(allocation, *LOOPS, kernel.name)
        if loop is not None and loop.name == "scf.for" and _lives_two_iterations(allocation, loop):
            if ir.is_workgroup_memory(allocation.result.type):
                _hand_over(allocation, kernel)
            # An outer loop may carry these in turn.
            pending += _alternate(allocation, loop)
            replaced.append(allocation)
    return replaced


def _lives_two_iterations(allocation: ir.Operation, loop: ir.Operation) -> bool:
    carried = carried_arguments(allocation, trace(allocation.result).aliases)
    received = [argument for argument in carried if argument.owner == ir.body(loop)]
    if not received or len(allocation.operands) > 0:
        return False
    return trace(*received).aliases.keys().isdisjoint(ir.terminator(ir.body(loop)).operands)


def _hand_over(allocation: ir.Operation, kernel: ir.Operation) -> None:
    """Other threads may still be reading what these bytes held two iterations ago."""
    if Uniformity(kernel).is_converged(allocation.block):
        with build.before(allocation):
            build.barrier()


def _alternate(allocation: ir.Operation, loop: ir.Operation) -> list[ir.Operation]:
    pair = [allocation.clone(ir.InsertionPoint(loop)).operation for _ in range(2)]
    start, _, step = list(loop.operands)[:3]
    with build.before(allocation):
        trip = build.arith("divui", build.arith("subi", ir.body(loop).arguments[0], start), step)
        is_even = build.compare("eq", build.arith("andi", trip, 1), 0)
        allocation.result.replace_all_uses_with(
            build.select(is_even, pair[0].result, pair[1].result)
        )
    return pair
