"""Building `scf.for` loops out of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lowerdeck import ir
from lowerdeck.analysis.indexing.arithmetic import signed_range
from lowerdeck.analysis.indexing.values import IndexAnalysis
from lowerdeck.ir import build
from lowerdeck.ir.editing import attributes_of, clone_body

LOOP_ANNOTATION = "loop_annotation"
_STRIDED_STEP = 32
_ROLLED = "#llvm.loop_annotation<unroll = <disable = true>>"


def for_like(
    original: ir.Operation | None,
    start: ir.Value,
    stop: ir.Value,
    step: ir.Value,
    body: Callable[..., Sequence[ir.Value]],
    carried: Sequence[ir.Value],
    *,
    keep_rolled: bool = False,
) -> list[ir.Value]:
    """`build.for_`, with the attributes of `original`. `keep_rolled` forbids unrolling it."""
    attributes = {} if original is None else attributes_of(original)
    if keep_rolled:
        attributes[LOOP_ANNOTATION] = ir.Attribute.parse(_ROLLED)
    types = [value.type for value in carried]
    loop = build.op("scf.for", [start, stop, step, *carried], types, regions=1, **attributes)
    build.fill_region(loop.regions[0], [start.type, *types], body)
    return list(loop.results)


def has_small_bounds(loop: ir.Operation, analysis: IndexAnalysis) -> bool:
    """Whether a few of the loop's bounds and steps can be added up in an `index`."""
    return all(bound.fits(*signed_range(56)) for bound in analysis.loop_bounds(loop))


def is_strided(loop: ir.Operation, analysis: IndexAnalysis) -> bool:
    """Whether its step suggests that threads share the loop out, each taking few iterations."""
    return analysis.loop_bounds(loop)[2].high >= _STRIDED_STEP


def as_index(bound: ir.Value, loop: ir.Operation) -> ir.Value:
    """A value of the type of `loop`'s counter, extended in the way that `loop` compares."""
    name = "index_castui" if "unsignedCmp" in loop.attributes else "index_cast"
    return build.cast(name, bound, build.index_type())


def index_bounds(loop: ir.Operation) -> list[ir.Value]:
    return [as_index(bound, loop) for bound in list(loop.operands)[:3]]


def repeat(
    loop: ir.Operation, first: ir.Value, step: ir.Value, count: int, carried: Sequence[ir.Value]
) -> list[ir.Value]:
    """`count` iterations of `loop` in a row. Counters are worked out in the type of `first`."""
    type_, values = loop.operands[0].type, list(carried)
    for number in range(count):
        counter = build.arith("addi", first, build.arith("muli", step, number)) if number else first
        values = clone_body(ir.body(loop), [build.cast("index_cast", counter, type_), *values])
    return values


def trip_count(start: ir.Value, stop: ir.Value, step: ir.Value) -> ir.Value:
    """For a loop with small bounds. The division is unsigned, so that it can be narrowed."""
    length = build.arith("maxsi", build.arith("subi", stop, start), 0)
    return build.arith("divui", build.arith("addi", length, build.arith("subi", step, 1)), step)
