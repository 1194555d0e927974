"""Atomics and fences. Threads that meet at one address take turns."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.instructions import floats, integers
from lowerdeck.simulator.memory import region_number
from lowerdeck.simulator.observer import Ordering, Scope
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rounding import flush_to_zero
from lowerdeck.simulator.rules import Compute, Effect, rule
from lowerdeck.simulator.types import Numeric
from lowerdeck.simulator.values import Array, from_bytes, group, spread, to_bytes

# LLVM's numbering: 2 is monotonic, then acquire, release, acq_rel and seq_cst from 4 on.
_ACQUIRING = (4, 6, 7)
_RELEASING = (5, 6, 7)
_SCOPES: dict[str, Scope] = {
    "singlethread": "subgroup",
    "wavefront": "subgroup",
    "block": "block",
    "workgroup": "block",
    "cta": "block",
}
_OPERATIONS = (
    "xchg", "add", "sub", "and", "nand", "or", "xor", "smax", "smin", "umax", "umin", "fadd",
    "fsub", "maxnum", "minnum", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat", "maximum",
    "minimum",
)  # fmt: skip
_ATOMIC_ONLY: dict[str, Compute] = {
    "xchg": lambda _, value: value,
    "nand": lambda old, value: ~(old & value),
    "uinc_wrap": lambda old, value: np.where(old >= value, 0, old + 1),
    "udec_wrap": lambda old, value: np.where((old == 0) | (old > value), value, old - 1),
    "usub_cond": lambda old, value: np.where(old >= value, old - value, old),
    "usub_sat": lambda old, value: old - np.minimum(old, value),
}
_IDEMPOTENT = ("smax", "smin", "maxnum", "minnum", "maximum", "minimum")

Update = Callable[..., Array]
"""Given the value at each address, which it updates, where each address's run of operands starts,
and the operands, it returns the old value that each turn saw."""


def ordering_of(op: Op, attribute: str = "ordering") -> Ordering | None:
    """None for a plain access. A volatile one counts as a relaxed atomic, as it does in PTX."""
    level = op.integer(attribute)
    if not level and not op.has("volatile_"):
        return None
    scope = _SCOPES.get(op.string("syncscope").removesuffix("-one-as"), "device")
    return Ordering(level in _ACQUIRING, level in _RELEASING, scope)


def atomically(
    threads: Threads, pointer: Array, type_: Numeric, ordering: Ordering | None, update: Update,
    *operands: Array,
) -> Array:  # fmt: skip
    """The value that each thread found."""
    count = len(threads)
    turns = threads.batch.contention_order(count)
    turns = np.arange(count) if turns is None else turns
    found = np.zeros((count, *type_.shape), type_.dtype)
    manner = Manner(type_.size, type_.alignment, ordering)
    addresses = spread(pointer, count)[turns]
    for region, rows, positions in access.touch(
        threads.take(turns), addresses, manner, reads=True, writes=True
    ):
        order, starts = group(positions)
        sources = (turns if rows is None else turns[rows])[order]
        places = positions[order[starts]]
        before = region.gather(places, type_.size)
        current = from_bytes(before.copy(), type_)
        found[sources] = update(current, starts, *(spread(v, count)[sources] for v in operands))
        after = to_bytes(current, type_)
        region.scatter(places, after)
        threads.batch.changes += not np.array_equal(before, after)
    return found


def updater(name: str, type_: Numeric) -> Update:
    """The update of the read-modify-write operation `name`."""
    combine = _ATOMIC_ONLY.get(name) or floats.BINARY.get(name) or integers.arithmetic(name, type_)
    can_scan = isinstance(combine, np.ufunc) or name == "xchg" or name in _IDEMPOTENT

    def update(current: Array, starts: Array, values: Array) -> Array:
        found = np.empty_like(values)
        lengths = np.diff(starts, append=len(values))
        # Long runs are scanned one by one and short ones advance together: few steps either way.
        is_long = can_scan & (lengths > math.isqrt(len(values)))
        for run in np.flatnonzero(is_long):
            rows = slice(starts[run], starts[run] + lengths[run])
            history = _scan(name, combine, np.concatenate([current[run, None], values[rows]]))
            found[rows], current[run] = history[:-1], history[-1]
        runs, turn = np.flatnonzero(~is_long), 0
        while len(runs := runs[lengths[runs] > turn]):
            found[starts[runs] + turn] = current[runs]
            current[runs] = combine(current[runs], values[starts[runs] + turn])
            turn += 1
        return found

    return update


def _scan(name: str, combine: Compute, values: Array) -> Array:
    if isinstance(combine, np.ufunc):
        return combine.accumulate(values, axis=0, dtype=values.dtype)
    if name in _IDEMPOTENT:
        for level in range(len(values).bit_length()):
            values[1 << level :] = combine(values[: -(1 << level)], values[1 << level :])
    return values


def compare_and_swap(current: Array, starts: Array, expected: Array, desired: Array) -> Array:
    """An `Update`. Each pass settles every turn up to the next success at each address."""
    found = np.empty_like(expected)
    pending = np.arange(len(expected))
    run_of = np.searchsorted(starts, pending, side="right") - 1
    while len(pending):
        runs = run_of[pending]
        found[pending] = current[runs]
        swaps = pending[
            (found[pending] == expected[pending]) & (found[pending] != desired[pending])
        ]
        winner = np.full(len(starts), len(expected))
        np.minimum.at(winner, run_of[swaps], swaps)
        won = winner < len(expected)
        current[won] = desired[winner[won]]
        pending = pending[pending > winner[runs]]
    return found


@rule("llvm.atomicrmw")
def _read_modify_write(op: Op) -> Effect:
    type_, ordering = op.result, ordering_of(op)
    name = _OPERATIONS[op.integer("bin_op")]
    exact = updater(name, type_)
    # NVIDIA's adder for f32 in global memory knows no subnormal numbers.
    flushes = op.dialect == "nvvm" and name == "fadd" and type_.bits == 32

    def flushing(current: Array, starts: Array, values: Array) -> Array:
        first = current.copy()
        current[:] = flush_to_zero(current)
        found = exact(current, starts, flush_to_zero(values))
        found[starts], current[:] = first, flush_to_zero(current)
        return found

    def run(threads: Threads, pointer: Array, value: Array) -> Array:
        update = flushing if flushes and region_number(int(pointer[0])) else exact
        return atomically(threads, pointer, type_, ordering, update, value)

    return Effect(run, polls=op.result_is_used)


@rule("llvm.cmpxchg")
def _compare_exchange(op: Op) -> Effect:
    type_, ordering = op.operand(1), ordering_of(op, "success_ordering")

    def exchange(threads: Threads, pointer: Array, *values: Array) -> tuple[Array, Array]:
        found = atomically(threads, pointer, type_, ordering, compare_and_swap, *values)
        return found, (found == values[0]).view(np.uint8)

    return Effect(exchange, polls=op.result_is_used)


@rule("llvm.fence", "nvvm.memory.barrier")
def _fence(op: Op) -> Effect:
    ordering = ordering_of(op) or Ordering(True, True, _SCOPES.get(op.keyword("scope"), "device"))

    def fence(threads: Threads) -> None:
        for observer in threads.batch.machine.observers:
            observer.fenced(threads, ordering)

    return Effect(fence)
