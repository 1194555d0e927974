"""Gives a source line to the ops that a pass built without one."""

from __future__ import annotations

from collections import Counter

from lowerdeck import ir
from lowerdeck.debug.experiment import load
from lowerdeck.errors import SourceLocation

_CONTAINERS = ("builtin.module", "gpu.module", *ir.FUNCTIONS)


def with_places(before: bytes, after: bytes) -> bytes:
    """`after`, in which each such op has the location of the op that it seems to replace.

    That is an op, now gone, that gave its user the same operand; failing that, the user itself.
    """
    old, new = load(before), load(after)
    defaults = {None, *(ir.source_location(op) for op in [new, *ir.find(new, *_CONTAINERS)])}
    earlier = Counter(map(_identity, ir.walk(old)))
    gone = earlier - Counter(map(_identity, ir.walk(new)))
    replaced = {
        (_identity(op), number): source.location
        for op in ir.walk(old)
        for number, operand in enumerate(op.operands)
        if (source := ir.defining_op(operand)) is not None and _identity(source) in gone
    }
    for op in reversed(ir.walk(new)):
        if ir.source_location(op) in defaults and _identity(op) not in earlier:
            for use in [use for result in op.results for use in result.uses][:1]:
                user = use.owner.operation
                op.location = replaced.get((_identity(user), use.operand_number), user.location)
    return ir.to_bytecode(new)


def _identity(op: ir.Operation) -> tuple[str, SourceLocation | None]:
    return op.name, ir.source_location(op)
