"""Takes the stores that both sides of a branch end with out of it."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.indexing.ordering import is_pure
from lowerdeck.ir.editing import attributes_of, is_defined_inside, with_extra_result
from lowerdeck.passes.tuning.kernel_pass import KernelPass

_MAX_DEPTH = 8


class SinkStores(KernelPass):
    """Where both sides of an `scf.if` end by storing to one element, stores once after it.

    The branch then only chooses a value, so merged threads that take different sides can still
    store together.
    """

    name = "sink-stores"
    needs = ("scf.if",)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        for branch in [op for op in reversed(ops) if op.name == "scf.if"]:
            while stores := _common_stores(branch):
                branch = _sink(branch, *stores)


def _common_stores(branch: ir.Operation) -> list[ir.Operation]:
    stores = [_last_store(block) for region in branch.regions for block in region.blocks]
    if len(stores) < 2 or stores[0] is None or stores[1] is None:
        return []
    first, second = stores[0], stores[1]
    if attributes_of(first) != attributes_of(second) or first.operands[1] != second.operands[1]:
        return []
    indices = zip(list(first.operands)[2:], list(second.operands)[2:], strict=True)
    return [first, second] if all(_are_alike(*pair, branch) for pair in indices) else []


def _last_store(block: ir.Block) -> ir.Operation | None:
    last = next((op for op in reversed(ir.ops_in(block)[:-1]) if not is_pure(op)), None)
    return last if last is not None and last.name == "memref.store" else None


def _are_alike(a: ir.Value, b: ir.Value, branch: ir.Operation, depth: int = _MAX_DEPTH) -> bool:
    """Whether `a` and `b` are one value, or each side computes its own in the same way."""
    if a == b:
        return True
    if not (depth and is_defined_inside(a, branch) and is_defined_inside(b, branch)):
        return False
    first, second = ir.defining_op(a), ir.defining_op(b)
    if first is None or second is None or not is_pure(first) or len(first.results) > 1:
        return False
    kinds = [(op.name, len(op.operands), attributes_of(op)) for op in (first, second)]
    return (a.type, kinds[0]) == (b.type, kinds[1]) and all(
        _are_alike(*pair, branch, depth - 1)
        for pair in zip(first.operands, second.operands, strict=True)
    )


def _sink(branch: ir.Operation, first: ir.Operation, second: ir.Operation) -> ir.Operation:
    """Returns the branch that takes the place of `branch`."""
    for index in list(first.operands)[2:]:
        _hoist(index, branch)
    stored = iter([first.operands[0], second.operands[0]])
    choice = with_extra_result(branch, first.operands[0], lambda *_: next(stored))
    branch.erase()
    second.erase()
    first.operands[0] = choice.results[-1]
    first.move_after(choice)
    return choice


def _hoist(value: ir.Value, branch: ir.Operation) -> None:
    """Both sides compute `value`, so it is defined whichever is taken."""
    if (op := ir.defining_op(value)) is not None and is_defined_inside(value, branch):
        for operand in op.operands:
            _hoist(operand, branch)
        op.move_before(branch)
