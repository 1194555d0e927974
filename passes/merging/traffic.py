"""The shape of a kernel's traffic to global memory. It guides plans, and proves nothing."""

from __future__ import annotations

from functools import cached_property

from lowerdeck import ir
from lowerdeck.analysis import control_flow
from lowerdeck.analysis.aliases import READS, WRITES, origins
from lowerdeck.analysis.indexing.accesses import Access, is_invariant
from lowerdeck.analysis.indexing.forms import power_of_two_in
from lowerdeck.analysis.indexing.ordering import Ordering
from lowerdeck.analysis.indexing.shortfalls import close_step
from lowerdeck.analysis.lane_variance import (
    ALL_AXES,
    STRUCTURED,
    block_axis,
    enclosing_conditions,
    thread_axis,
)
from lowerdeck.passes.merging.survey import Survey, contains

_SHORT_LOOP = 64
_SHORT_PERIOD = 16


class Traffic:
    def __init__(self, survey: Survey, widest: int) -> None:
        self._survey, self._widest = survey, widest

    def width(self, axis: int) -> int:
        """How many neighbours along `axis` fill the widest access, in the widest array."""
        widest = self._widest
        own = (a for a in self._bulk if axis == 0 or self.varies(a, thread_axis(0)))
        steps = [step for access in own if (step := close_step(access, "thread_id", axis))]
        return widest // max(power_of_two_in(step, widest) for step in steps) if steps else 1

    @cached_property
    def moves(self) -> list[Access]:
        """The loads and stores."""
        return [access for access in self._survey.global_accesses if not access.is_atomic]

    def repeats(self, access: Access) -> int | None:
        """How often at most a thread runs `access`, or None if that may be very often."""
        count, op = 1, access.op
        while (op := ir.ancestor(op, "scf.for", "scf.while")) is not None:
            if op.name == "scf.while":
                return None
            count *= self._survey.analysis.trip_count(op).high
        return count if count <= _SHORT_LOOP else None

    @cached_property
    def _in_long_loops(self) -> list[Access]:
        """Accumulators and other invariant accesses will have left the loop."""
        return [
            access
            for access in self.moves
            if self.repeats(access) is None
            and not is_invariant(access, ir.ancestor(access.op, "scf.for", "scf.while"))
        ]

    @property
    def has_long_loop(self) -> bool:
        return bool(self._in_long_loops)

    @property
    def _bulk(self) -> list[Access]:
        return self._in_long_loops or self.moves

    @property
    def reads_again(self) -> bool:
        """Whether a loop loads what another has been through.

        That hits the cache only while few blocks are resident, and smaller blocks would be many.
        """
        first_loop: dict[ir.Value, ir.Operation] = {}
        for access in self._in_long_loops:
            loop = ir.ancestor(access.op, "scf.for", "scf.while")
            for origin in origins(access.memref):
                if first_loop.setdefault(origin, loop) != loop and access.is_load:
                    return True
        return False

    @cached_property
    def loaded_bytes(self) -> int:
        """By each thread, not counting what its neighbours load with it."""
        own = [a for a in self.moves if a.is_load and self.varies(a, thread_axis(0))]
        return sum(access.bytes * (self.repeats(access) or 1) for access in own)

    @property
    def suits_neighbours(self) -> bool:
        """Whether merged neighbours could store vectors. The cache serves their scalar loads."""
        own = [a for a in self.moves if self.varies(a, ALL_AXES)]
        stores = (access for access in own if not access.is_load)
        return all(access.is_one_element for access in own) and all(
            store.is_in_a_row and not self._splits_neighbours(store) for store in stores
        )

    def _splits_neighbours(self, store: Access) -> bool:
        """Whether each thread's own data, or a short period, decides if `store` is made."""
        seen: set[ir.Value] = set()
        pending = list(enclosing_conditions(store.op))
        while pending:
            value = pending.pop()
            if value in seen or not self._survey.variance.of(value) & thread_axis(0):
                continue
            seen.add(value)
            if (op := ir.defining_op(value)) is None or op.name in STRUCTURED:
                pending += control_flow.flows_from(value)
            elif op.name in READS or _has_short_period(op):
                return True
            else:
                pending += op.operands
        return False

    @property
    def contends(self) -> bool:
        """Whether all blocks of a row update one element, which they can only do in turn."""
        atomics = (access for access in self._survey.global_accesses if access.is_atomic)
        return any(not self.varies(a, block_axis(0) | thread_axis(0)) for a in atomics)

    def varies(self, access: Access, axes: int) -> bool:
        return bool(self._survey.variance.of(access.memref, *access.indices) & axes)

    @cached_property
    def shares_loads_along_two_axes(self) -> bool:
        """Whether a loop loads something that rows of blocks share, and something columns do."""
        loads = [a for a in self.moves if a.is_load and (self.repeats(a) or 8) >= 8]
        kinds = {(self.varies(a, block_axis(0)), self.varies(a, block_axis(1))) for a in loads}
        return {(True, False), (False, True)} <= kinds

    @property
    def is_irregular(self) -> bool:
        """Whether some scalar access is not known to run along x, as in a gather."""
        own = [a for a in self.moves if a.bytes <= 8 and self.varies(a, thread_axis(0))]
        return any(close_step(access, "thread_id", 0) is None for access in own)

    @cached_property
    def has_borders(self) -> bool:
        """Whether too many subgroups would meet an inactive lane for a second path to pay."""
        loads = [access for access in self._bulk if access.is_load]
        analysis, ordering = self._survey.analysis, Ordering(self._survey.analysis)
        arrays = {load.memref for load in loads}
        if not (
            arrays <= analysis.launch.parameters.keys() and all(map(ordering.is_constant, arrays))
        ):
            return False
        # A guard around loads alone gets no fast path of its own.
        guards = [guard for load in loads if (guard := ir.ancestor(load.op, "scf.if")) is not None]
        is_padded = any(not contains([guard], WRITES) for guard in guards)
        return is_padded or self.reads_neighbouring_rows or self.shares_loads_along_two_axes

    @cached_property
    def reads_neighbouring_rows(self) -> bool:
        """Whether the thread above or below would load some of the same rows."""
        form, seen = self._survey.analysis.form, dict[tuple[ir.Value, object], int]()
        for access in self.moves:
            if access.is_load and len(access.indices) > 1 and self.varies(access, block_axis(1)):
                row = form(access.indices[-2])
                first = seen.setdefault((access.memref, row.symbolic_part), row.constant)
                if first != row.constant or any(atom.kind == "iteration" for atom in row.atoms()):
                    return True
        return False


def _has_short_period(op: ir.Operation) -> bool:
    is_periodic = op.name in ("arith.remui", "arith.remsi", "arith.andi")
    return is_periodic and 0 < (ir.constant_int(op.operands[1]) or 0) <= _SHORT_PERIOD
