"""Keeps in a register the element that a loop goes on loading and storing."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import (
    SCALAR_ACCESSES,
    VECTOR_ACCESSES,
    Access,
    access_of,
    is_invariant,
)
from lowerdeck.analysis.indexing.ordering import Effects, Ordering, Touch
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.ir import build
from lowerdeck.ir.editing import is_defined_inside, is_inside, replace_op, with_extra_result
from lowerdeck.passes.tuning.kernel_pass import KernelPass

_PROMOTABLE = (*SCALAR_ACCESSES, *VECTOR_ACCESSES)
_MAX_PROMOTED = 64


class PromoteAccumulators(KernelPass):
    """Loads an element once before a loop that never changes its address, and stores it once after.

    That covers accumulators in memory and invariant loads. No other access in the loop may overlap
    the element, and no thread comes to touch an element that it would have left alone. Run
    `hoist-invariants` first, so that invariant indices stand outside their loops.
    """

    name = "promote-accumulators"
    needs = ("scf.for",)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        _Promoter(kernel).visit(kernel)


class _Promoter:
    def __init__(self, kernel: ir.Operation) -> None:
        self._analysis = IndexAnalysis(kernel)
        self._ordering = Ordering(self._analysis)

    def visit(self, op: ir.Operation) -> None:
        """Outer loops first, so that an element leaves a whole nest where it can."""
        if op.name == "scf.for":
            op = self._promote_all(op)
        for block in (block for region in op.regions for block in region.blocks):
            for inner in ir.ops_in(block):
                if len(inner.regions) > 0:
                    self.visit(inner)

    def _promote_all(self, loop: ir.Operation) -> ir.Operation:
        effects = self._ordering.effects(loop)
        cells: dict[object, list[Access]] = {}
        for access in (touch.access for touch in effects.touches):
            if access is not None and access.op.name in _PROMOTABLE and is_invariant(access, loop):
                cells.setdefault(_cell(access), []).append(access)
        chosen = []
        for cell in list(cells.values())[:_MAX_PROMOTED]:
            others = [touch for touch in effects.touches if touch.access not in cell]
            is_written = not all(access.is_load for access in cell)
            whole = Touch(cell[0].memref, is_written, cell[0])
            if not self._ordering.can_pass(whole, Effects(others, effects.fence)):
                problem = "another access in the loop may overlap it, or another thread may see it"
            elif (guards := self._guards(cell, loop, is_written)) is None:
                problem = "the loop does not always access it"
            else:
                with build.before(loop):
                    runs = [_runs(op) for op in guards]
                    guard = reduce(partial(build.arith, "andi"), runs) if runs else None
                chosen.append((cell, guard, self._is_stored_just_before(cell[0], loop)))
                continue
            if is_written:
                ir.remark(cell[0].op, f"this accumulator stays in memory: {problem}")
        for cell, guard, is_set in chosen:
            loop = _promote(cell, loop, guard, is_set)
        if chosen:  # Ops have been erased.
            self._analysis = IndexAnalysis(self._analysis.kernel)
            self._ordering = Ordering(self._analysis)
        return loop

    def _guards(
        self, cell: list[Access], loop: ir.Operation, is_written: bool
    ) -> list[ir.Operation] | None:
        """Loops such that the element is accessed exactly if they all run, or else None."""
        nests = [list(_between(access.op, loop)) for access in cell]
        if any(op.name not in ("scf.for", "scf.if") for nest in nests for op in nest):
            return None
        if self._is_stored_just_before(cell[0], loop):
            return []
        shared = set.intersection(*map(set, nests))
        for access, nest in zip(cell, nests, strict=True):
            bounds = [bound for op in nest for bound in list(op.operands)[:2]]
            is_certain = all(op.name == "scf.for" for op in nest) and set(nest) == shared
            is_fixed = not any(is_defined_inside(bound, loop) for bound in bounds)
            if is_certain and is_fixed and not (is_written and access.is_load):
                return [op for op in nest if self._analysis.trip_count(op).low < 1]
        return None

    def _is_stored_just_before(self, access: Access, loop: ir.Operation) -> bool:
        """Then the element exists, and no other thread may be using it."""
        ops = ir.ops_in(loop.block)
        for op in reversed(ops[: ops.index(loop)][-_MAX_PROMOTED:]):
            earlier = access_of(op, self._analysis)
            if self._ordering.effects(op).fence:
                return False
            if earlier is not None and not earlier.is_load and _cell(earlier) == _cell(access):
                return True
        return False


def _promote(
    cell: list[Access], loop: ir.Operation, guard: ir.Value | None, is_set: bool
) -> ir.Operation:
    """Returns the loop that takes the place of `loop`. `is_set`: it is stored just before that."""
    first, location = cell[0], cell[0].op.location
    type_ = (first.op.result if first.is_load else first.op.operands[0]).type
    dialect, place = first.op.name.partition(".")[0], [first.memref, *first.indices]

    def load() -> list[ir.Value]:
        return [build.value(f"{dialect}.load", place, type_)]

    def nothing() -> list[ir.Value]:
        return [build.value("ub.poison", [], type_)]

    def store() -> None:
        build.op(f"{dialect}.store", [list(loop.results)[-1], *place])

    leads = not first.is_load and all(is_inside(access.op, first.op.parent) for access in cell)
    with ir.InsertionPoint(loop), location:
        if leads and not is_set:  # It may hold nothing yet, which a checker would report.
            [initial] = nothing()
        else:
            [initial] = load() if guard is None else build.if_(guard, load, nothing, [type_])
    if all(access.is_load for access in cell):
        for access in cell:
            replace_op(access.op, [initial])
            access.op.erase()
        return loop
    # Lists, because the hash of an op changes with its operands.
    holders = list({op for access in cell for op in _between(access.op, loop)})
    loop = _thread_through(loop, initial, [access.op for access in cell], holders)
    with ir.InsertionPoint.after(loop), location:
        if guard is None:
            store()
        else:
            build.if_(guard, store)
    return loop


def _thread_through(
    holder: ir.Operation,
    incoming: ir.Value,
    members: list[ir.Operation],
    holders: list[ir.Operation],
) -> ir.Operation:
    """Rebuilds a loop or branch so that it passes the element's value on as its last result."""

    def thread(block: ir.Block, current: ir.Value) -> ir.Value:
        for op in ir.ops_in(block):
            if op in holders:
                current = list(_thread_through(op, current, members, holders).results)[-1]
            elif op in members:
                members.remove(op)
                if op.results:
                    replace_op(op, [current])
                else:
                    current = op.operands[0]
                op.erase()
        return current

    holders.remove(holder)
    extended = with_extra_result(holder, incoming, thread)
    holder.erase()
    return extended


def _cell(access: Access) -> object:
    return access.address.key, access.value.type


def _between(op: ir.Operation, loop: ir.Operation) -> Iterator[ir.Operation]:
    """The ops around `op`, from the innermost up to `loop`."""
    while op != loop:
        op = op.parent
        yield op


def _runs(loop: ir.Operation) -> ir.Value:
    predicate = "ult" if "unsignedCmp" in loop.attributes else "slt"
    return build.compare(predicate, loop.operands[0], loop.operands[1])
