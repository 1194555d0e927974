"""How much ordering each atomic of a kernel needs.

Ordering can be seen only through a hand-over: one thread makes an access and then an atomic, and
another reads that atomic's location by an atomic whose result it uses, and then makes a
conflicting access. The first atomic must release and the second acquire. All others are relaxed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from math import inf
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect, effect_of, origins, storage
from lowerdeck.analysis.control_flow import flows_to, is_loop
from lowerdeck.analysis.indexing.assumptions import Assumptions
from lowerdeck.analysis.memory_spaces import is_private

ATOMICS = ("memref.atomic_rmw", "memref.generic_atomic_rmw")
KINDS = (
    "addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu", "minimumf", "minnumf",
    "mins", "minu", "mulf", "muli", "ori", "xori",
)  # fmt: skip

_ANY_ARGUMENT = "an argument that others may overlap"
_DECISIONS = ("arith.cmpi", "arith.select")
_RAW_ACCESSES = {
    "llvm.load": Effect.READ,
    "llvm.store": Effect.WRITE,
    "llvm.atomicrmw": Effect.READ | Effect.WRITE,
    "llvm.cmpxchg": Effect.READ | Effect.WRITE,
}


class Ordering(NamedTuple):
    acquires: bool
    releases: bool


def kind_of(atomic: ir.Operation) -> str | None:
    return KINDS[ir.attribute(atomic, "kind")] if atomic.name == "memref.atomic_rmw" else None


def memref_of(atomic: ir.Operation) -> ir.Value:
    return atomic.operands[1 if atomic.name == "memref.atomic_rmw" else 0]


def is_thread_private(origin: ir.Value) -> bool:
    op = ir.defining_op(origin)
    is_allocated = op is not None and op.name in ("memref.alloc", "memref.alloca")
    return is_private(origin.type) or (is_allocated and not ir.is_workgroup_memory(origin.type))


class _Access(NamedTuple):
    op: ir.Operation
    memory: frozenset[Hashable]
    writes: bool
    start: int
    end: int
    """Its place in program order, widened to that of the outermost loop around it."""


class _Timeline:
    """Accesses to one piece of memory, for finding the first and the last of them."""

    def __init__(self, accesses: list[_Access]) -> None:
        self._accesses = accesses

    def first(self, ignored: set[ir.Operation]) -> float:
        return next((item.start for item in self._accesses if item.op not in ignored), inf)

    def last(self, ignored: set[ir.Operation]) -> float:
        return next((item.end for item in reversed(self._accesses) if item.op not in ignored), -inf)


class AtomicOrderings:
    def __init__(self, kernel: ir.Operation) -> None:
        self._kernel = kernel
        self._launch = Assumptions(kernel)
        accesses = list(self._find_accesses())
        self._timelines = [
            (_Timeline(group), _Timeline([access for access in group if access.writes]))
            for group in _by_memory(accesses).values()
        ]
        self._acquiring: set[ir.Operation] = set()
        self._releasing: set[ir.Operation] = set()
        for atomics in _by_memory(a for a in accesses if a.op.name in ATOMICS).values():
            readers = [atomic for atomic in atomics if ir.users(atomic.op.result)]
            if receivers := [r.op for r in readers if self._may_hand_over(atomics, r)]:
                self._acquiring.update(receivers)
                self._releasing.update(atomic.op for atomic in atomics)

    def of(self, atomic: ir.Operation) -> Ordering:
        # The other side of a flag that is set, or spun on, may be in another kernel.
        is_used = bool(ir.users(atomic.result))
        publishes = kind_of(atomic) == "assign" and not is_used
        waits = is_used and atomic.parent.name == "scf.while" and not _slot_accesses(atomic)
        return Ordering(atomic in self._acquiring or waits, atomic in self._releasing or publishes)

    def _may_hand_over(self, atomics: list[_Access], reader: _Access) -> bool:
        """Whether an access before the last of `atomics` conflicts with one after `reader`."""
        itself = {reader.op}
        slots = itself | _slot_accesses(reader.op) if len(atomics) == 1 else itself
        return any(
            earlier.first(not_earlier) < atomics[-1].end and later.last(not_later) > reader.start
            for touches, writes in self._timelines
            for earlier, later in ((writes, touches), (touches, writes))
            for not_earlier, not_later in ((itself, slots), (slots, itself))
        )

    def _find_accesses(self) -> Iterable[_Access]:
        ops = ir.walk(self._kernel)[1:]
        # Branches may form any loop.
        loop = (0, len(ops)) if len(self._kernel.regions[0].blocks) > 1 else (0, -1)
        for place, op in enumerate(ops):
            if place > loop[1] and _may_repeat(op):
                loop = (place, place + len(ir.walk(op)) - 1)
            start, end = loop if place <= loop[1] else (place, place)
            for memory, effect in self._effects(op):
                if memory and effect & (Effect.READ | Effect.WRITE):
                    yield _Access(op, memory, Effect.WRITE in effect, start, end)

    def _effects(self, op: ir.Operation) -> Iterable[tuple[frozenset[Hashable], Effect]]:
        if op.name in _RAW_ACCESSES:
            yield frozenset({_ANY_ARGUMENT}), _RAW_ACCESSES[op.name]
        for index, operand in enumerate(op.operands):
            if ir.is_memref(operand.type):
                shared = (origin for origin in origins(operand) if not is_thread_private(origin))
                yield frozenset(map(self._memory, shared)), effect_of(op, index)

    def _memory(self, origin: ir.Value) -> Hashable:
        """A key that is equal for origins that may overlap."""
        op = ir.defining_op(origin)
        if ir.is_workgroup_memory(origin.type):
            return "workgroup memory"
        if op is not None:
            return storage(origin) if op.name == "memref.get_global" else _ANY_ARGUMENT
        return origin if self._launch.is_disjoint(origin) else _ANY_ARGUMENT


def _may_repeat(op: ir.Operation) -> bool:
    return is_loop(op) or any(len(region.blocks) > 1 for region in op.regions)


def _by_memory(accesses: Iterable[_Access]) -> dict[Hashable, list[_Access]]:
    groups = defaultdict(list)
    for access in accesses:
        for key in access.memory:
            groups[key].append(access)
    return groups


def _slot_accesses(atomic: ir.Operation) -> set[ir.Operation]:
    """The ops that are indexed by the ticket that `atomic` draws from a counter.

    A counter does not say who is done with a slot, so it cannot order these among themselves.
    """
    found: set[ir.Operation] = set()
    pending = [atomic.result] if kind_of(atomic) == "addi" else []
    seen = set(pending)
    while pending:
        for use in (value := pending.pop()).uses:
            op = use.owner.operation
            derived = flows_to(op, use.operand_number)
            if op.name.startswith(("arith.", "affine.")) and op.name not in _DECISIONS:
                derived = list(op.results)
            elif isinstance(value.type, ir.IndexType) and use.operand_number > 0:
                found.add(op)
            pending += (result for result in derived if result not in seen)
            seen.update(derived)
    return found
