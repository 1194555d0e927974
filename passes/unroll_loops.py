"""Unrolls loops so that many of their loads are in flight at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from math import prod
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.indexing.accesses import ATOMICS, MEMREF_OPERAND, Access, accesses_in
from lowerdeck.analysis.indexing.ordering import COLLECTIVES, Ordering
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.analysis.kernel_spec import SCHEDULED, read_entry
from lowerdeck.ir import build
from lowerdeck.ir.editing import replace_op
from lowerdeck.ir.launch_shape import MIN_BLOCKS, LaunchBounds
from lowerdeck.passes.base import option
from lowerdeck.passes.tuning.kernel_pass import KernelPass
from lowerdeck.passes.tuning.last_iterations import early_ops, in_batches
from lowerdeck.passes.tuning.loops import (
    LOOP_ANNOTATION,
    for_like,
    has_small_bounds,
    index_bounds,
    is_strided,
    repeat,
)

_LOOPS = ("scf.for", "scf.while")
_MAX_TRIPS = 32
_MAX_GROWTH = 1024
"""The ops that one run may make in a kernel, however many loops it has."""
_STRIDED_FACTOR = 8
_BATCH = 8
_MAX_ADDRESSES = 16
_FUNCTION_OPS = 8
"""What a math function counts as: it is inlined."""
_INSTRUCTIONS = ("math.fma", "math.absf", "math.copysign", "math.rsqrt")
_TILED_LANES = 16
_REGISTER_BYTES = 4
_SPARE_REGISTERS = 24
_LEAST_REGISTERS = 64


class _Stages(NamedTuple):
    factors: tuple[int, ...]
    """The unroll factor of each of the loops that one loop becomes."""
    registers: int
    early: Sequence[int] = ()
    """If there are such ops, what the first stage leaves over runs in batches."""
    in_step: bool = False
    """Whether one subgroup shares the loop out, and is to leave the first stage together."""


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
        work: list[tuple[ir.Operation, int | _Stages]] = []
        total = 0
        for loop in (op for op in reversed(ops) if op.name == "scf.for"):
            size = _size(loop, sizes)
            sizes[loop] = None
            if size is None or LOOP_ANNOTATION in loop.attributes:
                continue
            trips = analysis.trip_count(loop).known
            how: int | _Stages | None = None
            if trips is not None and trips <= _MAX_TRIPS and trips * size <= self.max_ops:
                how = max(trips, 0)
            elif self.max_loads:
                how = self._stages(loop, size, analysis)
            if how is None:
                continue
            growth = size * (how if isinstance(how, int) else sum(how.factors))
            if total + growth > _MAX_GROWTH:
                ir.remark(loop, "this loop is not unrolled: the kernel has grown enough")
                continue
            total += growth
            sizes[loop] = growth if isinstance(how, int) else None
            work.append((loop, how))
        for loop, how in work:
            with build.before(loop):
                unrolled = _completely(loop, how) if isinstance(how, int) else _in_stages(loop, how)
                replace_op(loop, unrolled)
            loop.erase()
        if needs := [how.registers for _, how in work if isinstance(how, _Stages)]:
            self._allow_registers(kernel, max(needs))

    def _stages(self, loop: ir.Operation, size: int, analysis: IndexAnalysis) -> _Stages | None:
        loads = [a for a in accesses_in(loop, analysis) if a.is_load and not a.in_workgroup_memory]
        hands_over = any(ir.users(atomic.result) for atomic in ir.find(loop, *ATOMICS))
        if not loads or hands_over or ir.find(loop, *COLLECTIVES):
            return None
        if not has_small_bounds(loop, analysis):
            ir.remark(loop, "this loop is not unrolled: its bounds may be too large to count with")
            return None
        sizes = [load.bytes for load in loads for _ in range(_copies(load, loop, analysis))]
        start, _, step = analysis.loop_bounds(loop)
        loads_allowed, bytes_allowed = self.max_loads, self.max_bytes
        entry, is_shared_out = read_entry(analysis.kernel), is_strided(loop, analysis)
        lanes = prod((*entry.grid_divisor, *entry.block_divisor))
        # An unmerged thread may be one of few, and one with a large tile has much to feed.
        if not is_shared_out and not 1 < lanes <= _TILED_LANES:
            loads_allowed, bytes_allowed = 2 * loads_allowed, 2 * bytes_allowed
        trips = analysis.trip_count(loop)
        most = min(loads_allowed // len(sizes), bytes_allowed // sum(sizes))
        ops_allowed = self.max_ops if lanes > _TILED_LANES else self.max_ops // 2
        most = min(most, ops_allowed // size, trips.high)
        if is_shared_out:
            most = min(most, _STRIDED_FACTOR * (2 if sum(sizes) <= _REGISTER_BYTES else 1))
        if is_shared_out and step.terms:  # Each copy of an address then has registers of its own.
            most = min(most, _MAX_ADDRESSES // len({load.address.symbolic_part for load in loads}))
        if most < 2:
            return None
        factor = 1 << most.bit_length() - 1
        factors = (*takewhile(lambda n: n > 1, (factor, factor // 4, factor // 16)), 1)
        # Each value in flight takes a register, and its address about as much.
        loaded = factor * sum(-(-bytes_ // _REGISTER_BYTES) for bytes_ in sizes)
        registers = 0 if is_shared_out else 2 * loaded + len(loop.results) + _SPARE_REGISTERS
        if trips.divisor % factor == 0:
            return _Stages((factor,), registers)
        # With few iterations, each wait for memory in the remainder counts.
        if is_shared_out and (early := early_ops(loop, Ordering(analysis))):
            in_step = start.fits(0, step.low - 1) and step.high <= self.target.subgroup_size
            return _Stages((factor, min(factor, _BATCH)), registers, early, in_step)
        return _Stages(factors, registers)

    def _allow_registers(self, kernel: ir.Operation, registers: int) -> None:
        """Left alone, an assembler saves registers by starting each load just before its use."""
        bounds = LaunchBounds.of(kernel)
        if threads := prod(bounds.block) if bounds.block else bounds.max_threads:
            fitting = self.target.registers_per_unit // (max(registers, _LEAST_REGISTERS) * threads)
            blocks = min(fitting, self.target.max_blocks_per_unit)
            kernel.attributes[MIN_BLOCKS] = ir.to_attribute(max(blocks, 1))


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
        elif op.name.startswith("math.") and op.name not in _INSTRUCTIONS:
            total += _FUNCTION_OPS
        elif op.name != "arith.constant":
            total += 1
    return total if any(op.name in MEMREF_OPERAND for op in inside) else None


def _copies(load: Access, loop: ir.Operation, analysis: IndexAnalysis) -> int:
    """How many of `load` there are once the loops between it and `loop` are gone."""
    count, op = 1, load.op
    while (op := ir.ancestor(op, "scf.for")) != loop:
        count *= max(analysis.trip_count(op).high, 1)
    return count


def _completely(loop: ir.Operation, trips: int) -> list[ir.Value]:
    start, _, step, *initial = loop.operands
    return repeat(loop, start, step, trips, initial)


def _in_stages(loop: ir.Operation, stages: _Stages) -> list[ir.Value]:
    """One loop for each factor, which takes over where the one before has to stop."""
    start, stop, step = index_bounds(loop)
    factors, state = stages.factors, [start, *list(loop.operands)[3:]]

    def run(chosen: Sequence[int], end: ir.Value = stop) -> list[ir.Value]:
        counter, *values = state
        for factor in chosen:
            counter, *values = _stage(loop, (counter, end, step), factor, values)
        return [counter, *values]

    if stages.early:
        # Were one thread to take a round that its neighbour skips, their subgroup would run both.
        slack = build.arith("subi", build.arith("subi", step, start), 1) if stages.in_step else 0
        counter, *values = run(factors[:1], build.arith("subi", stop, slack))
        return in_batches(loop, stages.early, (counter, stop, step), factors[1], values)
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
