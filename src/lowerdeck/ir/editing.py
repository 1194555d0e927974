"""Copying, moving and extending ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from lowerdeck import ir
from lowerdeck.ir import build

_MAX_HOISTED = 64


def clone_with(op: ir.Operation, replace: Callable[[ir.Value], ir.Value | None]) -> ir.Operation:
    """A copy of `op` at the insertion point. Each value that it uses goes through `replace`."""
    copy = op.clone().operation
    for inner in ir.walk(copy) if len(copy.regions) > 0 else (copy,):
        operands = inner.operands
        for position, operand in enumerate(operands):
            if (replacement := replace(operand)) is not None:
                operands[position] = replacement
    return copy


def clone_body(
    block: ir.Block, arguments: Sequence[ir.Value], done: Mapping[ir.Value, ir.Value] | None = None
) -> list[ir.Value]:
    """Copies the ops of `block` to the insertion point, and returns what it would yield.

    `done` has the results of the ops that have been copied already.
    """
    mapping = {**(done or {}), **dict(zip(block.arguments, arguments, strict=True))}
    *ops, end = ir.ops_in(block)
    for op in ops:
        if not (done and op.results and op.results[0] in done):
            mapping.update(zip(op.results, clone_with(op, mapping.get).results, strict=True))
    return [mapping.get(value, value) for value in end.operands]


def replace_op(op: ir.Operation, values: Iterable[ir.Value]) -> None:
    """Gives the users of `op` other values. `op` itself stays, to be erased by the caller."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)


def hoist_before(
    values: Iterable[ir.Value], anchor: ir.Operation, movable: Callable[[ir.Operation], bool]
) -> bool:
    """Makes `values`, which are in scope further down `anchor`'s block, available at `anchor`.

    Returns False, having moved nothing, if that takes an op that is not `movable`, or many ops.
    """
    block, late, pending = anchor.block, dict[ir.Operation, None](), list(values)
    while pending:
        op = ir.defining_op(pending.pop())
        if op is None or op in late or op.block != block or op.is_before_in_block(anchor):
            continue
        if op == anchor or not movable(op) or len(late) == _MAX_HOISTED:
            return False
        late[op] = None
        pending += op.operands

    def place(op: ir.Operation) -> None:
        del late[op]
        for operand in op.operands:
            if (maker := ir.defining_op(operand)) in late:
                place(maker)
        op.move_before(anchor)

    while late:
        place(next(iter(late)))
    return True


def is_inside(op: ir.Operation | None, around: ir.Operation) -> bool:
    """Whether `op` is `around`, or is nested in it."""
    while op is not None and op != around:
        op = op.parent
    return op is not None


def is_defined_inside(value: ir.Value, around: ir.Operation) -> bool:
    op = ir.defining_op(value)
    return is_inside(value.owner.owner.operation if op is None else op, around)


def with_extra_result(
    op: ir.Operation, incoming: ir.Value, thread: Callable[[ir.Block, ir.Value], ir.Value]
) -> ir.Operation:
    """A new `scf.for` or `scf.if` that takes over the regions of `op` and passes one more value on.

    `thread` gets each block with the value on entry, and returns the value at its end. What is
    left of `op` has no users, and is the caller's to erase.
    """
    is_loop = op.name == "scf.for"
    operands = [*op.operands, *([incoming] if is_loop else [])]
    types = [*(result.type for result in op.results), incoming.type]
    attributes = attributes_of(op)
    with build.before(op):
        extended = build.op(op.name, operands, types, regions=len(op.regions), **attributes)
        for old, new in zip(op.regions, extended.regions, strict=True):
            if len(old.blocks) == 0:
                build.fill_region(new, [], lambda: [incoming])
                continue
            old.blocks[0].append_to(new)
            block = new.blocks[0]
            entering = block.add_argument(incoming.type, op.location) if is_loop else incoming
            outgoing, end = thread(block, entering), ir.terminator(block)
            with build.before(end):
                build.op("scf.yield", [*end.operands, outgoing])
            end.erase()
    replace_op(op, list(extended.results)[:-1])
    return extended


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    attributes = op.attributes
    return {name: attributes[name] for name in attributes}
