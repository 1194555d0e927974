"""How values and control pass through loops, branches and calls.

The bindings do not expose MLIR's branch interfaces, so the ops of scf, affine and cf are listed.
"""

from __future__ import annotations

from itertools import accumulate

from lowerdeck import ir

COUNTED_LOOPS = ("scf.for", "affine.for")
LOOPS = (*COUNTED_LOOPS, "scf.while")
CONDITIONALS = ("scf.if", "affine.if", "scf.index_switch")
SCOPES = ("scf.execute_region", "memref.alloca_scope")
"""Ops that run their one region once."""

BRANCHES = ("cf.br", "cf.cond_br", "cf.switch")
_KERNEL_EXITS = ("gpu.return", "gpu.terminator")
_YIELDS = ("scf.yield", "affine.yield", "memref.alloca_scope.return")


def is_loop(op: ir.Operation) -> bool:
    """Whether `op` may run a region more than once. Unknown ops with regions are taken to."""
    return len(op.regions) > 0 and op.name not in CONDITIONALS and op.name not in SCOPES


def flows_to(op: ir.Operation, index: int) -> list[ir.Value]:
    """The results and block arguments that may receive operand `index` of `op` unchanged."""
    if op.name == "arith.select":
        return [op.result] if index > 0 else []
    from_end = len(op.operands) - index
    return [group[-from_end] for group in _receivers(op) if from_end <= len(group)]


def flows_from(value: ir.Value) -> list[ir.Value]:
    """The values that `value` may be a copy of; none if it is made where it is defined."""
    op = ir.defining_op(value)
    if op is not None and op.name == "arith.select":
        return list(op.operands)[1:]
    if op is None and not is_entry_block(value.owner):
        senders = [ir.terminator(block) for block in value.owner.predecessors]
    else:
        op = value.owner.owner.operation if op is None else op
        if op.name not in LOOPS and op.name not in CONDITIONALS and op.name not in SCOPES:
            return []
        senders = [op, *(ir.terminator(block) for region in op.regions for block in region.blocks)]
    return [
        sender.operands[len(sender.operands) - len(group) + position]
        for sender in senders
        for group in _receivers(sender)
        for position, receiver in enumerate(group)
        if receiver == value
    ]


def _receivers(op: ir.Operation) -> list[list[ir.Value]]:
    """Groups of values, each of which may receive the last operands of `op`, in order."""
    name = op.name
    if name in BRANCHES:
        return [[argument for block in op.successors for argument in block.arguments]]
    if name == "scf.condition":
        return [list(ir.body(op.parent, 1).arguments), list(op.parent.results)]
    if name in _YIELDS:
        op, name = op.parent, op.parent.name
        if name in CONDITIONALS or name in SCOPES:
            return [list(op.results)]
    if name in COUNTED_LOOPS:
        return [list(ir.body(op).arguments)[1:], list(op.results)]
    return [list(ir.body(op).arguments)] if name == "scf.while" else []


def conditions(op: ir.Operation) -> list[ir.Value]:
    """The values that decide where a loop, conditional, scope or branch sends control."""
    if op.name == "scf.while":
        return [ir.terminator(ir.body(op)).operands[0]]
    forwarded = max(map(len, _receivers(op)), default=0)
    return list(op.operands)[: len(op.operands) - forwarded]


def is_entry_block(block: ir.Block) -> bool:
    return bool(block == block.region.blocks[0])


def straight_blocks(region: ir.Region) -> set[ir.Block]:
    """Blocks that run at most once, and that every path from earlier to later code goes through.

    No branch jumps over them or loops around them. Leaving the kernel does not count as a jump.
    """
    blocks = list(region.blocks)
    position = {block: index for index, block in enumerate(blocks)}
    # Each edge adds one to the blocks that it bypasses, as a difference array.
    bypasses = [0] * (len(blocks) + 1)
    for source, block in enumerate(blocks):
        end = ir.terminator(block)
        targets = [position[target] for target in end.successors if not _only_returns(target)]
        if len(end.successors) == 0 and end.name not in _KERNEL_EXITS:
            targets = [len(blocks)]
        for target in targets:
            start, stop = (source + 1, target) if target > source else (target, source + 1)
            bypasses[start] += 1
            bypasses[stop] -= 1
    return {block for block, depth in zip(blocks, accumulate(bypasses), strict=False) if depth == 0}


def _only_returns(block: ir.Block) -> bool:
    return block.operations[0].operation.name in _KERNEL_EXITS


def symbol_table(op: ir.Operation) -> ir.Operation:
    """The module in which `op` looks up symbols."""
    return ir.ancestor(op, "gpu.module", "builtin.module")


def lookup(op: ir.Operation, attribute: str) -> ir.Operation | None:
    """The op that a symbol attribute of `op` refers to, such as `@f` or `@kernels::@k`."""
    found = symbol_table(op)
    for name in ir.SymbolRefAttr(op.attributes[attribute]).value:
        symbols = ir.SymbolTable(found)
        if name not in symbols:
            return None
        found = symbols[name].operation
        if found.name == "gpu.binary":
            break
    return found


def callee(call: ir.Operation) -> ir.Operation | None:
    """The function that a `func.call` runs, or None if the module only declares it."""
    function = lookup(call, "callee")
    return function if function is not None and len(function.regions[0].blocks) > 0 else None
