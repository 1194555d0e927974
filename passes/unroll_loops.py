"""Unrolls loops so that many of their loads are in flight at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import prod

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.indexing.accesses import ATOMICS, MEMREF_OPERAND, Access, accesses_in
from lowerdeck.analysis.indexing.ordering import COLLECTIVES
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.analysis.kernel_spec import SCHEDULED, read_entry
from lowerdeck.ir import build
from lowerdeck.ir.editing import replace_op
from lowerdeck.ir.launch_shape import MIN_BLOCKS, LaunchBounds
from lowerdeck.passes.base import option
from lowerdeck.passes.tuning.kernel_pass import KernelPass
from lowerdeck.passes.tuning.loops import (
    LOOP_ANNOTATION,
    for_like,
    has_small_bounds,
    index_bounds,
    repeat,
)

_LOOPS = ("scf.for", "scf.while")
_MAX_TRIPS = 32
_MAX_KERNEL_OPS = 4096
_STRIDED_FACTOR = 8
_STRIDED_STEP = 32
_STRIDED_COST = 192
_CHEAP_MATH = ("math.fma", "math.absf", "math.copysign")
_FUNCTION_COST = 16
_FEW_THREADS = 2
"""A long loop in a thread that was not merged has little else to hide latency behind."""
_RESIDENT_THREADS = 512


@dataclass(frozen=True)
class UnrollLoops(KernelPass):
    """Unrolls short loops completely, and innermost loops that load global memory in part.

    Iterations keep their order, so results do not change. `hoist-loads` then starts the loads
    early, and `vectorize-accesses` combines those that have become neighbours.
    """

    name = "unroll-loops"
    needs = ("scf.for",)

    max_loads: int = option(32, "The most loads in an unrolled iteration; 0 unrolls none in part.")
    max_bytes: int = option(128, "The most bytes that an unrolled iteration loads.")
    max_ops: int = option(640, "The most ops that unrolling turns one loop into.")

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        if SCHEDULED in kernel.attributes:
            return
        analysis = IndexAnalysis(kernel)
        # The analysis is asked before any op is erased. Inner loops come first.
        sizes: dict[ir.Operation, int | None] = {}
        work: list[tuple[ir.Operation, int, tuple[int, ...]]] = []
        total = len(ops)
        for loop in (op for op in reversed(ops) if op.name == "scf.for"):
            size = _size(loop, sizes)
            sizes[loop] = None
            if size is None or LOOP_ANNOTATION in loop.attributes or total > _MAX_KERNEL_OPS:
                continue
            trips = analysis.trip_count(loop).known
            if trips is not None and trips <= _MAX_TRIPS and trips * size <= self.max_ops:
                sizes[loop] = max(trips, 0) * size
                work.append((loop, max(trips, 0), ()))
                total += max(trips, 0) * size
            elif self.max_loads and (factors := self._factors(loop, size, analysis)):
                work.append((loop, 0, factors))
                total += sum(factors) * size
                if _is_short_of_loads(loop, analysis):
                    _allow_registers(kernel)
        for loop, trips, factors in work:
            with build.before(loop):
                replace_op(loop, _in_stages(loop, factors) if factors else _completely(loop, trips))
            loop.erase()

    def _factors(self, loop: ir.Operation, size: int, analysis: IndexAnalysis) -> tuple[int, ...]:
        """The unroll factor of each of the loops that `loop` becomes; none to leave it."""
        loads = [a for a in accesses_in(loop, analysis) if a.is_load and not a.in_workgroup_memory]
        hands_over = any(ir.users(atomic.result) for atomic in ir.find(loop, *ATOMICS))
        if not loads or hands_over or ir.find(loop, *COLLECTIVES):
            return ()
        if not has_small_bounds(loop, analysis):
            ir.remark(loop, "this loop is not unrolled: its bounds may be too large to count with")
            return ()
        copies = [_copies(load, loop, analysis) for load in loads]
        moved = sum(load.bytes * count for load, count in zip(loads, copies, strict=True))
        most = min(self.max_loads // sum(copies), self.max_bytes // moved)
        if _is_strided(loop, analysis):
            most = min(
                most, _STRIDED_FACTOR * (2 if moved <= 4 else 1), _STRIDED_COST // _cost(loop)
            )
        elif not read_entry(analysis.kernel).takes_grid:
            most *= _FEW_THREADS
        trips = analysis.trip_count(loop)
        most = min(most, self.max_ops // 2 // size, trips.high)
        if most < 2:
            return ()
        factor = 1 << most.bit_length() - 1
        if trips.divisor % factor == 0:
            return (factor,)
        return (*takewhile(lambda n: n > 1, (factor, factor // 4, factor // 16)), 1)


def _is_strided(loop: ir.Operation, analysis: IndexAnalysis) -> bool:
    """Whether threads share the loop out, so that each has few iterations."""
    return analysis.loop_bounds(loop)[2].high >= _STRIDED_STEP


def _is_short_of_loads(loop: ir.Operation, analysis: IndexAnalysis) -> bool:
    """Whether a thread needs many loads in flight: threads may be few, or loads are narrow."""
    is_wide = any(access.alignment > access.bytes for access in accesses_in(loop, analysis))
    return not _is_strided(loop, analysis) and not (
        is_wide and read_entry(analysis.kernel).takes_grid
    )


def _allow_registers(kernel: ir.Operation) -> None:
    """Left alone, an assembler saves registers by starting each load just before its use."""
    bounds = LaunchBounds.of(kernel)
    if threads := prod(bounds.block) if bounds.block else bounds.max_threads:
        kernel.attributes[MIN_BLOCKS] = ir.to_attribute(max(_RESIDENT_THREADS // threads, 1))


def _size(loop: ir.Operation, sizes: dict[ir.Operation, int | None]) -> int | None:
    """The ops in one iteration, or None if it keeps a loop, allocates, or has no access."""
    inside, total = ir.walk(loop)[1:], 0
    for op in inside:
        if op.name in _LOOPS:
            if (unrolled := sizes.get(op)) is None:
                return None
            total += unrolled
        elif op.name in ALLOCATIONS:
            return None
        elif op.name != "arith.constant":
            total += 1
    return total if any(op.name in MEMREF_OPERAND for op in inside) else None


def _cost(loop: ir.Operation) -> int:
    """About how many instructions an iteration has."""
    names = [op.name for op in ir.walk(loop)[1:] if op.name != "arith.constant"]
    functions = (
        n == "arith.divf" or (n.startswith("math.") and n not in _CHEAP_MATH) for n in names
    )
    return len(names) + _FUNCTION_COST * sum(functions)


def _copies(load: Access, loop: ir.Operation, analysis: IndexAnalysis) -> int:
    """How many of `load` there are once the loops between it and `loop` are gone."""
    count, op = 1, load.op
    while (op := ir.ancestor(op, "scf.for")) != loop:
        count *= max(analysis.trip_count(op).high, 1)
    return count


def _completely(loop: ir.Operation, trips: int) -> list[ir.Value]:
    start, _, step, *initial = loop.operands
    return repeat(loop, start, step, trips, initial)


def _in_stages(loop: ir.Operation, factors: Sequence[int]) -> list[ir.Value]:
    """One loop for each of `factors`, which takes over where the one before has to stop."""
    start, stop, step = index_bounds(loop)
    state = [start, *list(loop.operands)[3:]]

    def run(stages: Sequence[int]) -> list[ir.Value]:
        counter, *values = state
        for factor in stages:
            counter, *values = _stage(loop, (counter, stop, step), factor, values)
        return [counter, *values]

    if len(factors) > 2:  # A short loop passes all the unrolled stages in one jump.
        last = build.arith("addi", start, build.arith("muli", step, factors[-2] - 1))
        is_long, types = build.compare("slt", last, stop), [value.type for value in state]
        state = build.if_(is_long, lambda: run(factors[:-1]), lambda: state, types)
        factors = factors[-1:]
    return run(factors)[1:]


def _stage(
    loop: ir.Operation, bounds: Sequence[ir.Value], factor: int, initial: Sequence[ir.Value]
) -> list[ir.Value]:
    """Returns the counter that it stopped at, which saves a division, and the carried values."""
    start, stop, step = bounds
    stride = build.arith("muli", step, factor)

    def iteration(counter: ir.Value, _: ir.Value, *carried: ir.Value) -> list[ir.Value]:
        return [build.arith("addi", counter, stride), *repeat(loop, counter, step, factor, carried)]

    last_start = build.arith("subi", stop, build.arith("muli", step, factor - 1))
    return for_like(None, start, last_start, stride, iteration, [start, *initial], keep_rolled=True)
