"""How much ordering each atomic of a kernel needs.

Ordering can be seen only through a hand-over: one thread makes an access and then an atomic, and
another reads that atomic's location by an atomic whose result it uses, and then makes a
conflicting access. The first atomic must release and the second acquire. All others are relaxed.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect, effect_of, origins, storage
from lowerdeck.analysis.control_flow import flows_to, is_loop
from lowerdeck.analysis.memory_spaces import is_private

ATOMICS = ("memref.atomic_rmw", "memref.generic_atomic_rmw")
KINDS = (
    "addf", "addi", "andi", "assign", "maximumf", "maxnumf", "maxs", "maxu", "minimumf", "minnumf",
    "mins", "minu", "mulf", "muli", "ori", "xori",
)  # fmt: skip

_ANY_ARGUMENT = "an argument that others may overlap"
_RAW_ACCESSES = {
    "llvm.load": Effect.READ,
    "llvm.store": Effect.WRITE,
    "llvm.atomicrmw": Effect.READ | Effect.WRITE,
    "llvm.cmpxchg": Effect.READ | Effect.WRITE,
}


@dataclass(frozen=True)
class Ordering:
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


@dataclass(frozen=True)
class _Access:
    op: ir.Operation
    memory: frozenset[Hashable]
    writes: bool
    start: int
    end: int
    """Its place in program order, widened to that of the outermost loop around it."""


class AtomicOrderings:
    def __init__(self, kernel: ir.Operation) -> None:
        self._kernel = kernel
        self._accesses = list(self._find_accesses())
        self._atomics = [access for access in self._accesses if access.op.name in ATOMICS]

    def of(self, atomic: ir.Operation) -> Ordering:
        releasing, acquiring = self._hand_overs
        # An exchange whose result nobody wants publishes a flag, maybe to another kernel.
        publishes = kind_of(atomic) == "assign" and not ir.users(atomic.result)
        return Ordering(atomic in acquiring, atomic in releasing or publishes)

    @cached_property
    def _hand_overs(self) -> tuple[set[ir.Operation], set[ir.Operation]]:
        releasing, acquiring = set(), set()
        readers = [atomic for atomic in self._atomics if ir.users(atomic.op.result)]
        for reader in readers:
            writers = [atomic for atomic in self._atomics if atomic.memory & reader.memory]
            if self._may_hand_over(writers, reader):
                acquiring.add(reader.op)
                releasing.update(writer.op for writer in writers)
            elif self._is_waited_on(reader):
                acquiring.add(reader.op)
        return releasing, acquiring

    @staticmethod
    def _is_waited_on(reader: _Access) -> bool:
        """A kernel that spins may be waiting for another kernel's release."""
        return reader.op.parent.name == "scf.while" and kind_of(reader.op) != "addf"

    def _may_hand_over(self, writers: list[_Access], reader: _Access) -> bool:
        last = max(writer.end for writer in writers)
        own = _slot_accesses(reader.op) if len(writers) == 1 else set()
        others = [access for access in self._accesses if access.op != reader.op]
        earlier = [access for access in others if access.start < last]
        later = [access for access in others if access.end > reader.start]
        return _conflict(earlier, [a for a in later if a.op not in own]) or _conflict(
            [a for a in earlier if a.op not in own], later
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
        attributes = ir.attribute(self._kernel, "arg_attrs", [])[origin.arg_number :]
        return origin if attributes and "llvm.noalias" in attributes[0] else _ANY_ARGUMENT


def _may_repeat(op: ir.Operation) -> bool:
    return is_loop(op) or any(len(region.blocks) > 1 for region in op.regions)


def _conflict(earlier: list[_Access], later: list[_Access]) -> bool:
    def touched(accesses: Iterable[_Access]) -> set[Hashable]:
        return {key for access in accesses for key in access.memory}

    def written(accesses: list[_Access]) -> set[Hashable]:
        return touched(access for access in accesses if access.writes)

    return bool(written(earlier) & touched(later) or touched(earlier) & written(later))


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


_DECISIONS = ("arith.cmpi", "arith.select")
