"""How wide each access of a kernel is, and what keeps it from being wider."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from lowerdeck import ir
from lowerdeck.analysis.indexing.accesses import Access, accesses_in
from lowerdeck.analysis.indexing.forms import power_of_two_in
from lowerdeck.analysis.indexing.ordering import Ordering, Touch
from lowerdeck.analysis.indexing.report import AlignmentLoss, alignment_losses
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.errors import SourceLocation
from lowerdeck.explain.blocks import line_of
from lowerdeck.targets import Target

_Why = tuple[str | None, tuple[AlignmentLoss, ...]]
_UNALIGNED = "alignment is not proved"


@dataclass(frozen=True)
class AccessReport:
    location: SourceLocation | None
    kind: str
    """`load`, `store` or `atomic`."""
    memory: str
    """`global` or `workgroup`."""
    bytes: int
    """What the op moves for one thread."""
    alignment: int
    width: int
    """The bytes of each instruction that it becomes."""
    in_tail: bool
    """Whether this is a copy that does what a fast path leaves over."""
    reason: str | None
    """Why it is not wider. None where it has the chip's full width."""
    losses: tuple[AlignmentLoss, ...]


def report_accesses(kernel: ir.Operation, target: Target) -> list[AccessReport]:
    """For a kernel as the `optimize` stage leaves it. Of copies, the worst is reported."""
    analysis = IndexAnalysis(kernel)
    accesses = accesses_in(kernel, analysis)
    tails = {op for tail in _tails(kernel, analysis) for op in ir.walk(tail)}
    scalars = _Scalars((each for each in accesses if each.op not in tails), Ordering(analysis))
    copies = defaultdict[Hashable, list[AccessReport]](list)
    for access in accesses:
        row = _report(access, target, scalars, in_tail=access.op in tails)
        copies[row.location, row.kind, row.memory, row.bytes, row.in_tail].append(row)
    return [min(rows, key=lambda r: (not r.losses, r.alignment)) for rows in copies.values()]


def _report(access: Access, target: Target, scalars: _Scalars, *, in_tail: bool) -> AccessReport:
    alignment = min(access.alignment, target.max_access_bytes)
    possible = power_of_two_in(access.bytes, target.max_access_bytes)
    why: _Why
    if alignment < possible:
        why = _UNALIGNED, alignment_losses(access, possible)
    elif possible == target.max_access_bytes:
        why = None, ()
    elif access.is_atomic:
        why = "atomics are not combined", ()
    elif in_tail:
        why = "it is in a tail", ()
    elif access.is_one_element:
        why = scalars.why_alone(access)
    else:
        why = f"the vector has {access.bytes} bytes", ()
    return AccessReport(
        location=ir.source_location(access.op),
        kind="atomic" if access.is_atomic else "load" if access.is_load else "store",
        memory="workgroup" if access.in_workgroup_memory else "global",
        bytes=access.bytes,
        alignment=alignment,
        width=min(possible, alignment),
        in_tail=in_tail,
        reason=why[0],
        losses=why[1],
    )


class _Scalars:
    """Finds the access that a scalar one could have been combined with."""

    def __init__(self, accesses: Iterable[Access], ordering: Ordering) -> None:
        self._ordering = ordering
        self._at = defaultdict[Hashable, list[Access]](list)
        for access in accesses:
            if access.is_one_element and not access.is_atomic:
                self._at[access.is_load, access.address.key].append(access)

    def why_alone(self, access: Access) -> _Why:
        if not access.is_in_a_row:
            return "its memref may not have rows of adjacent, whole-byte numbers", ()
        neighbours = [
            other
            for step in (access.bytes, -access.bytes)
            for other in self._at[access.is_load, (access.address + step).key]
        ]
        if not neighbours:
            return "the thread has no adjacent scalar to pair it with", ()
        beside = [other for other in neighbours if other.op.block == access.op.block]
        if not beside:
            return "the adjacent access is in another branch or loop", ()
        lower = {other: min(access, other, key=lambda a: a.address.constant) for other in beside}
        for other in beside:
            if lower[other].address.divisor % (2 * access.bytes) == 0:
                return self._what_parts(access, other), ()
        nearest = min(lower.values(), key=lambda a: a.address.constant % (2 * access.bytes))
        return _UNALIGNED, alignment_losses(nearest, 2 * access.bytes)

    def _what_parts(self, access: Access, other: Access) -> str:
        ops = ir.ops_in(access.op.block)
        first, last = sorted((ops.index(access.op), ops.index(other.op)))
        moved = Touch(access.memref, writes=False) if access.is_load else Touch.of(access)
        for op in ops[first + 1 : last]:
            if not self._ordering.can_pass(moved, self._ordering.effects(op)):
                return f"it may not pass the {op.name} of line {line_of(ir.source_location(op))}"
        return "vectorize-accesses has not combined it with the adjacent one"


def _tails(kernel: ir.Operation, analysis: IndexAnalysis) -> Iterator[ir.Operation]:
    """The ops that repeat a fast path's accesses: in its `else`, or in a smaller loop after it."""

    def inside(ops: Iterable[ir.Operation]) -> list[Access]:
        return [access for op in ops for access in accesses_in(op, analysis)]

    for op in ir.walk(kernel):
        sides = [ir.ops_in(block) for region in op.regions for block in region.blocks]
        if op.name == "scf.if" and len(sides) == 2 and _are_copies(*map(inside, sides)):
            yield from sides[1]
        for ops in sides:
            for loop, following in pairwise(each for each in ops if each.name == "scf.for"):
                fast, rest = inside([loop]), inside([following])
                if _are_copies(fast, rest) and _work(loop, fast) > _work(following, rest):
                    yield following


def _are_copies(first: list[Access], second: list[Access]) -> bool:
    places = {(str(a.op.location), a.is_load) for a in first if ir.source_location(a.op)}
    return any((str(a.op.location), a.is_load) in places for a in second)


def _work(loop: ir.Operation, accesses: list[Access]) -> tuple[int, int]:
    """More for a loop that moves more bytes, or as many with fewer guards."""
    return sum(access.bytes for access in accesses), -len(ir.find(loop, "scf.if"))
