"""Which ops may change places without a thread, or any other, seeing the difference."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis import attributions
from lowerdeck.analysis.aliases import (
    READS,
    VIEWS,
    WRITES,
    Effect,
    effect_of,
    origins,
    storage,
    trace,
)
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.indexing.accesses import Access, access_of
from lowerdeck.analysis.indexing.assumptions import INDEX_RANGE
from lowerdeck.analysis.indexing.values import LANE_QUERIES, LAUNCH_IDS, IndexAnalysis
from lowerdeck.analysis.memory_spaces import has_identity_layout

BLOCK_COLLECTIVES = ("gpu.barrier", "gpu.all_reduce")
SUBGROUP_COLLECTIVES = (
    "gpu.shuffle", "gpu.subgroup_reduce", "gpu.subgroup_broadcast", "gpu.rotate", "gpu.ballot",
)  # fmt: skip
COLLECTIVES = frozenset((*BLOCK_COLLECTIVES, *SUBGROUP_COLLECTIVES))

_PURE_DIALECTS = ("arith.", "math.", "index.", "complex.", "ub.poison")
_PURE_OPS = (VIEWS - {"memref.reshape"}) | {
    *LAUNCH_IDS, *LANE_QUERIES, "memref.dim", "memref.rank", "memref.get_global",
    "gpu.dynamic_shared_memory", "affine.apply", "affine.min", "affine.max",
    "affine.delinearize_index", "affine.linearize_index",
}  # fmt: skip
_TRANSPARENT = frozenset({
    "scf.if", "scf.for", "scf.while", "scf.yield", "scf.condition", "memref.atomic_yield",
    "gpu.yield", "gpu.return", *ALLOCATIONS,
})  # fmt: skip
_DIVISION = re.compile(r"(arith|index)\.(ceil|floor)?(div|rem)[su]i?")
_DIVISION_BY_A_SYMBOL = re.compile(r"(div|mod) [^1-9]")


def is_pure(op: ir.Operation) -> bool:
    """Whether `op` only computes its results from its operands."""
    name = op.name
    if name in _PURE_OPS or name.startswith(_PURE_DIALECTS):
        return True
    if not name.startswith("vector.") or not op.results or len(op.regions) > 0:
        return False
    return not any(ir.is_memref(operand.type) for operand in op.operands)


def is_total(op: ir.Operation) -> bool:
    """Whether `op` is pure, and at worst gives poison whatever its operands are."""
    if not is_pure(op) or op.name == "memref.assume_alignment":
        return False
    if op.name == "affine.delinearize_index":
        return len(op.operands) == 1
    if op.name.startswith("affine.") and "map" in op.attributes:
        return not _DIVISION_BY_A_SYMBOL.search(str(op.attributes["map"]))
    if op.name == "memref.dim":
        return ir.constant_int(op.operands[1]) is not None
    return not is_division(op) or (ir.constant_int(op.operands[1]) or 0) > 0


def is_division(op: ir.Operation) -> bool:
    """Of integers, remainders included."""
    return bool(_DIVISION.fullmatch(op.name))


def is_plain(op: ir.Operation) -> bool:
    """Whether `op` itself at most loads or stores, and never waits for another thread."""
    return op.name in _TRANSPARENT or op.name in READS or op.name in WRITES or is_pure(op)


class Fence(IntEnum):
    NONE = 0
    SYNCHRONISES = 1
    """Other threads' writes may become visible here."""
    UNKNOWN = 2
    """Anything may happen, and the thread may not go on."""


class Touch(NamedTuple):
    """Memory that an op reads or writes: the bytes of `access`, or else any in `memref`."""

    memref: ir.Value
    writes: bool
    access: Access | None = None

    @staticmethod
    def of(access: Access) -> Touch:
        return Touch(access.memref, not access.is_load, access)


@dataclass
class Effects:
    touches: list[Touch] = field(default_factory=list)
    fence: Fence = Fence.NONE


class Ordering:
    def __init__(self, analysis: IndexAnalysis) -> None:
        self._analysis = analysis
        self._buffers: dict[ir.Value, dict[Hashable, str]] = {}
        self._constant: dict[ir.Value, bool] = {}

    def effects(self, root: ir.Operation) -> Effects:
        """Those of `root` and of every op inside it."""
        found = Effects()
        for op in ir.walk(root) if len(root.regions) > 0 else (root,):
            if (access := access_of(op, self._analysis)) is not None:
                found.touches.append(Touch.of(access))
                fence = Fence.SYNCHRONISES if access.is_atomic else Fence.NONE
            elif op.name in _TRANSPARENT or is_pure(op):
                continue
            else:
                fence = Fence.SYNCHRONISES if op.name in COLLECTIVES else _touch_whole(op, found)
            found.fence = max(found.fence, fence)
        return found

    def is_constant(self, memref: ir.Value) -> bool:
        """Whether no thread writes the memory of `memref` while the kernel runs."""
        if memref not in self._constant:
            self._constant[memref] = all(
                self._analysis.launch.is_disjoint(origin) and trace(origin).effect == Effect.READ
                for origin in origins(memref)
            )
        return self._constant[memref]

    def can_pass(self, moved: Touch, effects: Effects) -> bool:
        """Whether `moved` may go from one side of an op with `effects` to the other."""
        if effects.fence == Fence.UNKNOWN:
            return False
        if not moved.writes and self.is_constant(moved.memref):
            return True
        return not effects.fence and not self.conflicts(moved, effects.touches)

    def conflicts(self, touch: Touch, others: Iterable[Touch]) -> bool:
        return any(
            (touch.writes or other.writes) and self._may_overlap(touch, other) for other in others
        )

    def _may_overlap(self, first: Touch, second: Touch) -> bool:
        if not self.may_share_buffer(first.memref, second.memref):
            return False
        if first.access is None or second.access is None:
            return True
        return not self._are_apart(first.access, second.access)

    def _are_apart(self, first: Access, second: Access) -> bool:
        gap = second.address - first.address
        if gap.fits(first.bytes, INDEX_RANGE[1]) or gap.fits(INDEX_RANGE[0], -second.bytes):
            return True
        if not gap.terms:
            return False
        # Indices are within their dimensions, so in a dense array other indices mean other bytes.
        if first.memref != second.memref or not (first.is_one_element and second.is_one_element):
            return False
        form = self._analysis.form
        pairs = zip(first.indices, second.indices, strict=True)
        differs = any((form(a).distance_from(form(b)) or 0) % (1 << 64) for a, b in pairs)
        return differs and has_identity_layout(first.memref.type)

    def may_share_buffer(self, first: ir.Value, second: ir.Value) -> bool:
        return first == second or any(
            a == b or not _are_distinct(kind_a, kind_b)
            for a, kind_a in self._buffers_of(first).items()
            for b, kind_b in self._buffers_of(second).items()
        )

    def _buffers_of(self, memref: ir.Value) -> dict[Hashable, str]:
        if memref not in self._buffers:
            self._buffers[memref] = {storage(found): self._kind(found) for found in origins(memref)}
        return self._buffers[memref]

    def _kind(self, origin: ir.Value) -> str:
        launch, op = self._analysis.launch, ir.defining_op(origin)
        if origin in launch.parameters:
            return "own" if launch.is_disjoint(origin) else "device"
        if op is None:
            kernel = self._analysis.kernel
            declared = attributions.workgroup_attributions(kernel)
            return (
                "own" if origin in declared + attributions.private_attributions(kernel) else "any"
            )
        if op.name in ALLOCATIONS:
            return "own"
        if op.name in ("memref.get_global", "gpu.dynamic_shared_memory"):
            if not ir.is_workgroup_memory(origin.type):
                return "device"
            is_sized = origin.type.has_static_shape and 0 not in origin.type.shape
            return "own" if is_sized else "dynamic"
        return "any"


def _are_distinct(first: str, second: str) -> bool:
    """For two different buffers, by their kinds."""
    return "any" not in (first, second) and (first != second or first == "own")


def _touch_whole(op: ir.Operation, found: Effects) -> Fence:
    """Adds the memrefs of an op whose addresses are not followed."""
    memrefs = [(i, item) for i, item in enumerate(op.operands) if ir.is_memref(item.type)]
    effects = [effect_of(op, position) for position, _ in memrefs]
    found.touches += (
        Touch(memref, effect != Effect.READ)
        for (_, memref), effect in zip(memrefs, effects, strict=True)
    )
    plain = Effect.READ | Effect.WRITE | Effect.FREE
    return Fence.NONE if effects and all(e and not e & ~plain for e in effects) else Fence.UNKNOWN
