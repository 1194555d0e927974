"""Runs the last few iterations of a loop with all their loads in flight at once."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.indexing.ordering import Fence, Ordering, is_pure
from lowerdeck.ir import build
from lowerdeck.ir.editing import clone_body, clone_with, is_defined_inside
from lowerdeck.passes.tuning.loops import for_like


def early_ops(loop: ir.Operation, ordering: Ordering) -> list[int]:
    """The places in `loop` of the loads that need only its counter, and of what they need.

    They read arrays that nobody writes, so they may run early, or twice.
    """
    if ordering.effects(loop).fence == Fence.UNKNOWN:
        return []
    block = ir.body(loop)
    ops, ready, places = ir.ops_in(block)[:-1], {block.arguments[0]}, list[int]()
    for place, op in enumerate(ops):
        is_load = op.name in ("memref.load", "vector.load") and ordering.is_constant(op.operands[0])
        has_inputs = all(v in ready or not is_defined_inside(v, loop) for v in op.operands)
        if has_inputs and (is_load or is_pure(op)):
            ready.update(op.results)
            places.append(place)
    needed, wanted = set[ir.Value](), []
    for place in reversed(places):
        if not is_pure(ops[place]) or not needed.isdisjoint(ops[place].results):
            needed.update(ops[place].operands)
            wanted.append(place)
    return wanted[::-1]


def in_batches(
    loop: ir.Operation,
    early: Sequence[int],
    bounds: Sequence[ir.Value],
    count: int,
    initial: Sequence[ir.Value],
) -> list[ir.Value]:
    """`count` iterations at a time. One past the end repeats the first one's loads, and no more."""
    start, stop, step = bounds
    block = ir.body(loop)
    ops = [op for place, op in enumerate(ir.ops_in(block)) if place in early]

    def begin(counter: ir.Value) -> dict[ir.Value, ir.Value]:
        done = {block.arguments[0]: build.cast("index_cast", counter, block.arguments[0].type)}
        for op in ops:
            done.update(zip(op.results, clone_with(op, done.get).results, strict=True))
        return done

    def finish(done: dict[ir.Value, ir.Value], carried: Sequence[ir.Value]) -> list[ir.Value]:
        return clone_body(block, [done[block.arguments[0]], *carried], done)

    def batch(first: ir.Value, *carried: ir.Value) -> list[ir.Value]:
        later = [build.arith("addi", first, build.arith("muli", step, n)) for n in range(1, count)]
        exist = [build.compare("slt", counter, stop) for counter in later]
        begun = [begin(first)]
        begun += (begin(build.select(flag, n, first)) for flag, n in zip(exist, later, strict=True))
        values = finish(begun[0], carried)
        for flag, done in zip(exist, begun[1:], strict=True):
            types, rest = [value.type for value in values], partial(finish, done, values)
            values = build.if_(flag, rest, partial(list, values) if types else None, types)
        return values

    stride = build.arith("muli", step, count)
    return for_like(None, start, stop, stride, batch, initial, keep_rolled=True)
