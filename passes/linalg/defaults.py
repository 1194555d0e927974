"""Chooses a schedule for a nest from its accesses, its sizes and the target.

Choosing may build views and sizes at the current insertion point, which is in host code.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lowerdeck import ir
from lowerdeck.passes.codegen.index import Index, product
from lowerdeck.passes.linalg import expr, layout
from lowerdeck.passes.linalg.evaluator import can_vectorize
from lowerdeck.passes.linalg.expr import Element, Loop, Reduce
from lowerdeck.passes.linalg.layout import estimate
from lowerdeck.passes.linalg.nest import Nest
from lowerdeck.passes.linalg.schedules import (
    Columns,
    Elementwise,
    Overrides,
    Reduction,
    Rows,
    Schedule,
    Serial,
    Transpose,
)
from lowerdeck.targets import Target

_THREADS = 256
_CACHE_LINE = 128
_IN_FLIGHT = 4
"""Vectors that a thread of a reduction loads before it waits for any."""
_RESIDENT = 32
"""Elements of a row that a thread may keep in registers."""
_LONG_REDUCTION = 1 << 16
_MAX_STAGED = 4


@dataclass(frozen=True)
class Plan:
    nest: Nest
    """With its loops in the order that threads walk them, the fastest last."""
    schedule: Schedule
    vector_loops: tuple[Loop, ...] = ()
    """The loops whose sizes the vector width must divide; for a transpose, read then write."""


def choose(nest: Nest, target: Target, overrides: Overrides) -> Plan:
    if nest.ordered:
        if nest.targets:
            nest = replace(nest, parallel=layout.in_memory_order(nest.parallel, nest.targets[0]))
        return Plan(nest, Serial(threads=overrides.asked(Serial).threads or _THREADS))
    if nest.reduced:
        nest = _in_order_of(nest, _leading_access(nest))
        if _reduces_along_memory(nest):
            return _rows(nest, target, overrides.asked(Rows))
        return _columns(nest, target, overrides.asked(Columns))
    nest = _in_order_of(nest, nest.targets[0])
    if crosswise_loads(nest):
        return _transpose(nest, target, overrides.asked(Transpose))
    asked, along = overrides.asked(Elementwise), nest.parallel[-1:]
    widths = {_vector_width(nest, along, whole, target, asked.vector) for whole in (along, ())}
    if len(nest.parallel) > 1 and len(widths) > 1:  # The rows are no whole number of vectors.
        nest = layout.flatten_loops(nest) or nest
    return _elementwise(nest, target, asked)


def choose_for_ragged_rows(plan: Plan, target: Target, overrides: Overrides) -> Plan:
    """What stands in for `plan` when a dynamic size is no whole number of its vectors."""
    if isinstance(plan.schedule, Elementwise) and (flat := layout.flatten_loops(plan.nest)):
        return _elementwise(flat, target, overrides.asked(Elementwise))
    scalar = Overrides({plan.schedule.name: {"vector": "1"}})
    return choose(plan.nest, target, overrides.then(scalar))


def runs_well(nest: Nest, target: Target) -> bool:
    """Whether a fused nest can fill the chip: a chain of reductions cannot be split."""
    if can_split(nest) or not nest.reduced:
        return True
    results_per_block = 1 if _reduces_along_memory(nest) else target.subgroup_size
    few_blocks = estimate(nest.parallel) < results_per_block * target.units // 2
    dynamic = any(loop.size.static is None for loop in nest.reduced)
    return not (few_blocks and (dynamic or estimate(nest.reduced) >= _LONG_REDUCTION))


def can_split(nest: Nest) -> bool:
    """Whether one pass over the reduced loops does all the work that depends on them."""
    per_step = [total.term for total in nest.reductions]
    per_step += (store.value for store in nest.stores if nest.spans_reduced(store.target))
    return not expr.find(per_step, Reduce)


def crosswise_loads(nest: Nest) -> list[Element]:
    """The loads that run across the fastest loop, along one other, and are worth turning."""
    if not nest.parallel or estimate(nest.parallel[-1:]) < 8:
        return []
    across = [
        load
        for load in nest.loads
        if nest.parallel[-1] in load.loops
        and layout.contiguous_loop(load) not in (None, nest.parallel[-1])
    ]
    first = layout.contiguous_loop(max(across, key=layout.bytes_touched)) if across else None
    return [load for load in across if layout.contiguous_loop(load) is first][:_MAX_STAGED]


def share_count(nest: Nest, schedule: Reduction, target: Target) -> Index:
    """How many blocks should share each result. For dynamic sizes it builds host code."""
    if schedule.split:
        return Index(schedule.split)
    results, steps = product(n.size for n in nest.parallel), product(n.size for n in nest.reduced)
    per_block = schedule.threads // schedule.lanes
    per_round = schedule.lanes * schedule.unroll
    if isinstance(schedule, Rows):
        per_round *= schedule.vector
    else:
        per_block *= schedule.vector
    capacity = target.units * (target.max_threads_per_unit // schedule.threads) // 2
    wanted = Index(capacity) // results.ceildiv(per_block).max(1)
    return wanted.min(steps // (2 * per_round)).max(1)


def _elementwise(nest: Nest, target: Target, asked: Elementwise) -> Plan:
    along = nest.parallel[-1:]
    # One loop alone needs no whole number of vectors: its last few elements go singly.
    whole = along if len(nest.parallel) > 1 else ()
    vector = _vector_width(nest, along, whole, target, asked.vector)
    threads = max(asked.threads or _THREADS, target.subgroup_size)
    largest = max(nest.loads or nest.targets, key=layout.bytes_touched)
    in_flight = target.max_access_bytes * 8 // (vector * max(ir.bit_width(largest.type), 16))
    waves = estimate(nest.parallel) // (vector * target.units * target.max_threads_per_unit)
    unroll = asked.unroll or max(min(in_flight, waves), 1)
    return Plan(nest, Elementwise(threads, vector, unroll), whole)


def _transpose(nest: Nest, target: Target, asked: Transpose) -> Plan:
    staged = crosswise_loads(nest)
    read_loop, write_loop = layout.contiguous_loop(staged[0]), nest.parallel[-1]
    assert read_loop is not None
    loops = (read_loop, write_loop)
    vector = _vector_width(nest, loops, loops, target, asked.vector)
    element_bytes = sum(ir.bit_width(load.type) // 8 for load in staged)
    area = 64 * 64 if element_bytes <= 4 else 32 * 32
    read_limit, write_limit = (min(_round_up(estimate([loop])), 1024) for loop in loops)
    widest = area // asked.write if asked.write else max(math.isqrt(area), area // write_limit)
    read = asked.read or min(read_limit, widest)
    write = asked.write or min(write_limit, area // read)
    vector = min(vector, read, write)
    threads = asked.threads or (_THREADS if vector > 1 else 2 * _THREADS)
    threads = min(max(threads, target.subgroup_size), read * write // vector)
    return Plan(nest, Transpose(threads, vector, read, write), loops)


def _rows(nest: Nest, target: Target, asked: Rows) -> Plan:
    along = nest.reduced[-1:]
    vector = _vector_width(nest, along, along, target, asked.vector)
    steps = max(estimate(nest.reduced) // vector, 1)
    static = all(loop.size.static is not None for loop in nest.reduced)
    in_flight = _IN_FLIGHT if vector > 1 else 4 * _IN_FLIGHT
    most = target.max_threads_per_block if static and not can_split(nest) else _THREADS
    to_fill_chip = target.units * _THREADS // max(estimate(nest.parallel), 1)
    to_coalesce = min(steps // 2, 8)
    useful = max(math.ceil(steps / in_flight), min(steps, to_fill_chip), to_coalesce)
    lanes = asked.lanes or min(_round_up(useful), asked.threads or most)
    threads = max(asked.threads or _THREADS // 2, lanes, target.subgroup_size)
    per_lane = math.ceil(steps / lanes)
    resident = static and per_lane * vector <= _RESIDENT
    unroll = asked.unroll or (per_lane if resident else min(in_flight, 2 * _IN_FLIGHT))
    return _with_split(nest, Rows(threads, vector, lanes, unroll, asked.split), along, target)


def _columns(nest: Nest, target: Target, asked: Columns) -> Plan:
    along = nest.parallel[-1:]
    vector = _vector_width(nest, along, along, target, asked.vector)
    results, steps = max(estimate(nest.parallel) // vector, 1), max(estimate(nest.reduced), 1)
    static = all(loop.size.static is not None for loop in nest.reduced)
    element_bits = max(ir.bit_width(_leading_access(nest).type), 8)
    line = max(_CACHE_LINE * 8 // (vector * element_bits), 1)
    side_by_side = min(_round_up(results), target.subgroup_size if can_split(nest) else line)
    to_fill_chip = target.units * target.max_threads_per_unit // results
    useful = min(_round_up(min(to_fill_chip, steps // _IN_FLIGHT)), _THREADS // side_by_side)
    if not can_split(nest):  # Reads its column once if the lanes can hold it between them.
        to_hold_column = _round_up(math.ceil(steps * vector / _RESIDENT))
        most = target.max_threads_per_block // side_by_side
        useful = max(useful, min(to_hold_column, most) if static else _THREADS // side_by_side)
    lanes = asked.lanes or min(useful, asked.threads or useful)
    threads = asked.threads or min(
        max(lanes * side_by_side, _THREADS), target.max_threads_per_block
    )
    threads = max(threads, lanes, target.subgroup_size)
    per_lane = math.ceil(steps / lanes)
    unrolled = per_lane * vector <= _RESIDENT or (can_split(nest) and per_lane <= 4 * _IN_FLIGHT)
    in_flight = _IN_FLIGHT if vector > 1 else 2 * _IN_FLIGHT
    unroll = asked.unroll or (per_lane if static and unrolled else in_flight)
    return _with_split(nest, Columns(threads, vector, lanes, unroll, asked.split), along, target)


def _with_split(nest: Nest, schedule: Reduction, along: tuple[Loop, ...], target: Target) -> Plan:
    if not can_split(nest):
        schedule = replace(schedule, split=1)
    elif not schedule.split and all(loop.size.static is not None for loop in nest.loops):
        shares = share_count(nest, schedule, target).static or 1
        schedule = replace(schedule, split=shares if shares >= 3 else 1)
    return Plan(nest, schedule, along)


def _vector_width(
    nest: Nest, along: Sequence[Loop], whole: Sequence[Loop], target: Target, asked: int
) -> int:
    """The widest vector along one of `along` that divides the static sizes of `whole`."""
    contiguous = [access for access in nest.accesses if layout.contiguous_loop(access) in along]
    if not contiguous or not can_vectorize(nest):
        return 1
    most_loops = max(len(access.loops) for access in contiguous)
    bits = max(ir.bit_width(a.type) for a in contiguous if len(a.loops) == most_loops)
    sizes = (loop.size.static or 0 for loop in whole)
    return math.gcd(asked or target.max_access_bytes * 8 // bits, *sizes)


def _leading_access(nest: Nest) -> Element:
    return max([*nest.loads, *nest.targets], key=layout.bytes_touched)


def _in_order_of(nest: Nest, access: Element) -> Nest:
    parallel = layout.in_memory_order(nest.parallel, nest.targets[0])
    if access.loops.issuperset(parallel) and layout.fastest_loop(access):
        parallel = layout.in_memory_order(parallel, access)
    return replace(nest, parallel=parallel, reduced=layout.in_memory_order(nest.reduced, access))


def _reduces_along_memory(nest: Nest) -> bool:
    """Whether most of the bytes lie next to each other along a reduced loop."""
    weights: Counter[bool] = Counter()
    for access in filter(nest.spans_reduced, nest.accesses):
        weights[layout.fastest_loop(access) in nest.reduced] += layout.bytes_touched(access)
    return not nest.parallel or weights[True] > weights[False]


def _round_up(number: int) -> int:
    """To a power of two."""
    return 1 << max(number - 1, 0).bit_length()
