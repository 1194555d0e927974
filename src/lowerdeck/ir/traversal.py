"""Finding ops.

Every function here returns plain `Operation`s. The bindings often hand out generated views
instead, whose attributes (`name` on a function, for one) shadow the generic ones.
"""

from __future__ import annotations

from lowerdeck import ir

FUNCTIONS = ("gpu.func", "func.func", "llvm.func")


def walk(root: ir.Operation) -> list[ir.Operation]:
    """`root` and every op inside it, parents first, in program order."""
    found: list[ir.Operation] = []
    advance = ir.WalkResult.ADVANCE

    def visit(op: ir.Operation) -> object:
        found.append(op)
        return advance

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def find(root: ir.Operation, *names: str) -> list[ir.Operation]:
    """The ops of `walk(root)` that have one of `names`."""
    wanted = frozenset(names)
    return [op for op in walk(root) if op.name in wanted]


def op_names(root: ir.Operation) -> set[str]:
    return {op.name for op in walk(root)}


class OpsByName:
    """Answers many `find`s with one walk. It does not see later changes."""

    def __init__(self, root: ir.Operation) -> None:
        self._ops = walk(root)
        self._names = [op.name for op in self._ops]
        self.names = set(self._names)

    def named(self, *names: str) -> list[ir.Operation]:
        if self.names.isdisjoint(names):
            return []
        return [op for op, name in zip(self._ops, self._names, strict=True) if name in names]


def ops_in(block: ir.Block) -> list[ir.Operation]:
    return [op.operation for op in block.operations]


def body(op: ir.Operation, region: int = 0) -> ir.Block:
    """The entry block of one of `op`'s regions."""
    return op.regions[region].blocks[0]


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def defining_op(value: ir.Value) -> ir.Operation | None:
    """The op that yields `value`, or None for a block argument."""
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def users(value: ir.Value) -> list[ir.Operation]:
    """The op behind each use of `value`."""
    return [use.owner.operation for use in value.uses]


def ancestor(op: ir.Operation, *names: str) -> ir.Operation | None:
    """The nearest op around `op` that has one of `names`."""
    parent = op.operation.parent
    while parent is not None and parent.name not in names:
        parent = parent.parent
    return parent


def gpu_modules(root: ir.Operation) -> list[ir.Operation]:
    """The `gpu.module`s at or under `root`, found without entering any function."""
    root = root.operation
    if root.name == "builtin.module":
        return [found for child in ops_in(body(root)) for found in gpu_modules(child)]
    return [root] if root.name == "gpu.module" else []


def is_kernel(op: ir.Operation) -> bool:
    marks = ("gpu.kernel", "kernel", "nvvm.kernel", "rocdl.kernel")
    return op.operation.name in FUNCTIONS and any(mark in op.attributes for mark in marks)


def kernels(root: ir.Operation) -> list[ir.Operation]:
    """The kernel functions at or under `root`, before or after conversion to LLVM."""
    if is_kernel(root):
        return [root.operation]
    return [op for module in gpu_modules(root) for op in ops_in(body(module)) if is_kernel(op)]


def symbol_name(op: ir.Operation) -> str:
    return str(ir.StringAttr(op.attributes["sym_name"]).value)
