"""What a specialised entry asks of a launch: only what it can make use of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import lcm

from lowerdeck import ir
from lowerdeck.analysis.attributions import parameters
from lowerdeck.analysis.indexing.accesses import MEMREF_OPERAND, Access
from lowerdeck.analysis.indexing.forms import Monomial, power_of_two_in
from lowerdeck.analysis.indexing.integers import RULES, is_integer
from lowerdeck.analysis.indexing.shortfalls import shortfalls, slope
from lowerdeck.passes.merging.plan import MergePlan
from lowerdeck.passes.merging.survey import Survey
from lowerdeck.runtime.spec import Precondition

NARROW = 1 << 31
_MAX_EXTENT = NARROW - (1 << 24)
"""Leaves room for merging to round the grid up, and for the halo of a stencil."""


def narrow(kernel: ir.Operation) -> Iterator[Precondition]:
    """Sizes, ids and the scalars that take part in indexing all fit 31 bits."""
    for position, argument in enumerate(parameters(kernel)):
        type_ = argument.type
        if isinstance(type_, ir.MemRefType) and _is_dynamic(type_):
            yield Precondition("largest", "below", NARROW, position)
        elif is_integer(type_) and ir.bit_width(type_) >= 32 and _is_a_size(argument):
            yield Precondition("value", "below", NARROW, position)
    for axis in range(3):
        yield Precondition("extent", "at_most", _MAX_EXTENT, axis=axis)


def _is_dynamic(type_: ir.MemRefType) -> bool:
    return not type_.has_static_shape or "?" in str(type_.layout)


def _is_a_size(scalar: ir.Value) -> bool:
    """Whether it reaches an index, a loop bound or a divisor. A seed or an addend does not."""
    seen, pending = {scalar}, [scalar]
    while pending:
        for use in pending.pop().uses:
            op, position = use.owner.operation, use.operand_number
            if op.name in MEMREF_OPERAND and position > MEMREF_OPERAND[op.name]:
                return True
            if op.name == "memref.subview" or (op.name == "scf.for" and position < 3):
                return True
            scrambles = op.name in ("arith.cmpi", "arith.xori", "arith.andi")
            if op.name in RULES and not scrambles and op.result not in seen:
                seen.add(op.result)
                pending.append(op.result)
    return False


def exact_block(block: Iterable[int]) -> Iterator[Precondition]:
    return (Precondition("block", "equals", size, axis=axis) for axis, size in enumerate(block))


def disjoint(kernel: ir.Operation) -> list[Precondition]:
    """No array that is written overlaps another. Empty where the launcher cannot tell."""
    arguments = parameters(kernel)
    scalars = ir.IntegerType | ir.IndexType | ir.FloatType | ir.VectorType
    arrays = [i for i, item in enumerate(arguments) if isinstance(item.type, ir.MemRefType)]
    is_plain = all(
        isinstance(ir.element_type(item.type), scalars)
        and not isinstance(item.type, ir.UnrankedMemRefType)
        for item in arguments
    )
    if not is_plain:
        return []
    return [Precondition("overlaps", "equals", 0, position) for position in arrays]


def aligned(survey: Survey, plan: MergePlan, widest: int) -> list[Precondition]:
    """What it takes to widen each global access that has neighbours after `plan`."""
    neighbours = Counter(access.address.symbolic_part for access in survey.global_accesses)
    wanted: list[Precondition] = []
    for access in survey.global_accesses:
        if not access.is_atomic:
            alike = neighbours[access.address.symbolic_part]
            wanted += _to_widen(access, plan, alike, widest)
    return strongest(wanted)


def _to_widen(access: Access, plan: MergePlan, alike: int, widest: int) -> list[Precondition]:
    moving = list(_moving_parts(access, plan, widest))
    run = max([access.bytes * alike, *(span for _, span in moving)])
    width = power_of_two_in(1 << run.bit_length() - 1, widest)

    def is_excused(monomial: Monomial) -> bool:
        """Merging and unrolling will multiply these terms."""
        keys = {(atom.kind, atom.subject[1]) for atom in monomial}
        return any(key in keys for key, _ in moving)

    while width > access.element_bytes:
        needs = [found.precondition for found in shortfalls(access.address, width, is_excused)]
        if None not in needs:
            return [need for need in needs if need is not None]
        width //= 2
    return []


def _moving_parts(
    access: Access, plan: MergePlan, widest: int
) -> Iterator[tuple[tuple[str, int], int]]:
    """The atoms along which `access` gains close neighbours, with the bytes that they will span."""
    launch = access.analysis.launch
    candidates: list[tuple[str, int, int, ir.Value | None]] = [
        ("block_id" if launch.block_dim(axis).known == 1 else "thread_id", axis, count, None)
        for axis, count in enumerate(plan.threads)
    ]
    if (loop := ir.ancestor(access.op, "scf.for")) is not None:
        trips = min(access.analysis.trip_count(loop).high, widest)
        candidates.append(("iteration", 0, trips, ir.body(loop).arguments[0]))
    for kind, axis, count, origin in candidates:
        growth = slope(access.address, kind, axis, origin)
        step = 0 if growth is None or growth.terms else growth.constant
        if count > 1 and 0 < step <= 4 * access.bytes:
            yield (kind, axis), step * count


def strongest(conditions: Iterable[Precondition]) -> list[Precondition]:
    """`conditions`, with all the divisors of one quantity combined."""
    merged: dict[Precondition, int] = {}
    for condition in conditions:
        key = replace(condition, bound=0) if condition.relation == "multiple_of" else condition
        merged[key] = lcm(merged.get(key, condition.bound), condition.bound)
    return [replace(key, bound=bound) for key, bound in merged.items()]
