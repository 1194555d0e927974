"""Gives a source line to the ops that a pass built without one."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.debug.experiment import load

_CONTAINERS = ("builtin.module", "gpu.module", *ir.FUNCTIONS)


def with_places(before: bytes, after: bytes) -> bytes:
    """`after`, in which each such op has the location of the op that it seems to replace.

    That is the op that gave its user the same operand in `before`; failing that, the user itself.
    """
    old, new = load(before), load(after)
    defaults = {None, *(ir.source_location(op) for op in [new, *ir.find(new, *_CONTAINERS)])}
    replaced = {
        (op.name, ir.source_location(op), number): source.location
        for op in ir.walk(old)
        for number, operand in enumerate(op.operands)
        if (source := ir.defining_op(operand)) is not None
    }
    for op in reversed(ir.walk(new)):
        if len(op.results) and ir.source_location(op) in defaults:
            for use in [use for result in op.results for use in result.uses][:1]:
                user = use.owner.operation
                key = user.name, ir.source_location(user), use.operand_number
                op.location = replaced.get(key, user.location)
    return ir.to_bytecode(new)
