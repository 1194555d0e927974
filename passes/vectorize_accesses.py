"""Combines the accesses of one thread to neighbouring elements."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from math import gcd

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import SCALAR_ACCESSES, Access, holds_rows
from lowerdeck.analysis.indexing.ordering import Effects, Ordering, Touch, is_pure
from lowerdeck.analysis.indexing.report import alignment_losses
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.ir import build, memrefs
from lowerdeck.ir.editing import hoist_before, replace_op
from lowerdeck.passes.tuning.kernel_pass import KernelPass, blocks_in, erase_unused

_MAX_OPEN_GROUPS = 64
_MAX_GROUP = 256

Group = list[Access]
"""Accesses a known distance apart, in program order. Loads could all stand at the first, and
stores at the last."""


class VectorizeAccesses(KernelPass):
    """Turns scalar loads or stores of consecutive elements into aligned vector accesses.

    Repeated loads of one element become one, too. Accesses stay in their block and never pass one
    that they may overlap. Where the elements are consecutive but their alignment is not proved, a
    remark says what is missing.
    """

    name = "vectorize-accesses"
    needs = SCALAR_ACCESSES

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        analysis = IndexAnalysis(kernel)
        ordering = Ordering(analysis)
        groups = [found for block in blocks_in(kernel, ops) for found in _groups(block, ordering)]
        dead = [op for group in groups if len(group) > 1 for op in self._combine(group)]
        for op in dead:
            op.erase()
        if dead:
            erase_unused(kernel)

    def _combine(self, group: Group) -> Iterator[ir.Operation]:
        """Yields the ops that have been replaced."""
        at: dict[int, Access] = {}
        for access in group:
            if (first := at.setdefault(access.address.constant, access)) is not access:
                replace_op(access.op, [first.value])
                yield access.op
        size, divisor = group[0].bytes, group[0].address.symbolic_divisor
        order = {access: position for position, access in enumerate(group)}
        end, combined, unaligned = None, False, None
        for offset in sorted(at):
            if (end is not None and offset < end) or not at[offset].is_in_a_row:
                continue
            width = size
            while width < self.target.max_access_bytes:
                if any(offset + step not in at for step in range(width, 2 * width, size)):
                    break
                if gcd(divisor, offset) % (2 * width):
                    unaligned = unaligned or at[offset]
                    break
                width *= 2
            run = [at[offset + step] for step in range(0, width, size)]
            if len(run) > 1 and _replace(run, sorted(run, key=order.__getitem__)):
                end, combined = offset + width, True
                yield from (access.op for access in run)
        if unaligned is not None and not combined:
            notes = [(loss.location, loss.remedy) for loss in alignment_losses(unaligned, 2 * size)]
            message = f"consecutive accesses stay apart: they may not be {2 * size}-byte aligned"
            ir.remark(unaligned.op, message, notes)


def _groups(block: ir.Block, ordering: Ordering) -> Iterator[Group]:
    ops = [op for op in ir.ops_in(block)[:-1] if not is_pure(op)]
    if sum(op.name in SCALAR_ACCESSES for op in ops) < 2:
        return
    loads: dict[Hashable, Group] = {}
    stores: dict[Hashable, Group] = {}
    for op in ops:
        effects = ordering.effects(op)
        if effects.fence or any(touch.writes for touch in effects.touches):
            # Members yet to come are unknown, so the whole array must be unaffected.
            for key in [k for k, g in loads.items() if not _passes(g, effects, ordering)]:
                yield loads.pop(key)
        for key in [k for k, g in stores.items() if not _sinks(g, effects, ordering)]:
            yield stores.pop(key)
        if op.name in SCALAR_ACCESSES and (access := effects.touches[0].access) is not None:
            open_groups = loads if access.is_load else stores
            key = (access.address.symbolic_part, access.value.type)
            open_groups.setdefault(key, []).append(access)
            if len(open_groups[key]) == _MAX_GROUP:
                yield open_groups.pop(key)
            elif len(open_groups) > _MAX_OPEN_GROUPS:
                yield open_groups.pop(next(iter(open_groups)))
    yield from (*loads.values(), *stores.values())


def _passes(loads: Group, effects: Effects, ordering: Ordering) -> bool:
    # A constant array could be read across a barrier or a loop, at the cost of registers.
    is_brief = len(effects.touches) == 1
    return is_brief and ordering.can_pass(Touch(loads[0].memref, writes=False), effects)


def _sinks(stores: Group, effects: Effects, ordering: Ordering) -> bool:
    if ordering.can_pass(Touch(stores[0].memref, writes=True), effects):
        return True
    return all(ordering.can_pass(Touch.of(store), effects) for store in stores)


def _replace(run: list[Access], in_order: list[Access]) -> bool:
    """Builds one access for `run`, which is sorted by address, unless its indices come too late."""
    lowest, element = run[0], run[0].memref.type.element_type
    anchor = in_order[0 if lowest.is_load else -1].op
    # The operands are read afresh, as an index may be the result of a load that was combined.
    place = list(lowest.op.operands)[0 if lowest.is_load else 1 :]
    if not hoist_before(place, anchor, is_pure):
        return False
    alignment = lowest.bytes * len(run)
    with ir.InsertionPoint(anchor), lowest.op.location:
        place[0] = _with_unit_stride(place[0])
        if lowest.is_load:
            type_ = ir.VectorType.get([len(run)], element)
            vector = build.value("vector.load", place, type_, alignment=alignment)
            for position, access in enumerate(run):
                replace_op(access.op, [build.extract(vector, position)])
        else:
            vector = build.from_elements([access.op.operands[0] for access in run])
            build.op("vector.store", [vector, *place], alignment=alignment)
    return True


def _with_unit_stride(memref: ir.Value) -> ir.Value:
    """Vector accesses need the type to say what is proved. They would fold a `memref.cast` away."""
    type_ = memref.type
    if holds_rows(type_):
        return memref
    stated, start = type_.get_strides_and_offset()
    layout = ir.StridedLayoutAttr.get(start, [*stated[:-1], 1])
    dense = ir.MemRefType.get(type_.shape, type_.element_type, layout, type_.memory_space)
    _, offset, sizes, strides = memrefs.metadata(memref)
    return memrefs.reinterpret(memref, dense, offset, sizes, strides)
