"""Reads the ops that have no indexing maps as loop nests: softmax, pack and unpack."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.passes.codegen.kernel import allocate
from lowerdeck.passes.linalg import combiners, expr
from lowerdeck.passes.linalg.buffers import Sizes
from lowerdeck.passes.linalg.expr import Element, Expr, apply
from lowerdeck.passes.linalg.nest import Nest, assignment, loops_among


def read_softmax(softmax: ir.Operation, sizes: Sizes) -> list[Nest]:
    """Three nests, which fusion joins unless the rows are too few to fill the chip."""
    source, target = softmax.operands
    axis = ir.attribute(softmax, "dimension")
    element_type = source.type.element_type
    if not isinstance(element_type, ir.FloatType) or target.type.element_type != element_type:
        raise ir.error(softmax, "softmax needs one floating-point type for its input and output")
    shape = [
        sizes.require_same(*pair, "the input and the output differ in shape")
        for pair in zip(sizes.shape(source), sizes.shape(target), strict=True)
    ]
    counters = [expr.counter(size) for size in shape]
    row, along = counters[:axis] + counters[axis + 1 :], counters[axis]

    def reduction(combiner: str, term: Expr) -> tuple[Element, Nest]:
        result = expr.element(allocate(shape[:axis] + shape[axis + 1 :], term.type), row)
        value = combiners.reduce(combiner, term, loops_among([along]))
        return result, assignment(result, value, [along])

    x = combiners.widened(expr.element(source, counters))
    peak, find_peak = reduction("maximumf", x)
    weight = apply("math.exp", apply("arith.subf", x, peak))
    total, find_total = reduction("addf", weight)
    scale = apply("arith.divf", expr.number(1.0, total.type), total)
    result = combiners.narrowed(apply("arith.mulf", weight, scale), element_type)
    return [find_peak, find_total, assignment(expr.element(target, counters), result)]


def read_pack(pack: ir.Operation, sizes: Sizes) -> list[Nest]:
    source, target = pack.operands[0], pack.operands[1]
    counters = [expr.counter(size) for size in sizes.shape(target)]
    outer, tiled = _tiling(pack, source.type.rank)
    subscripts = [counters[outer.index(axis)] for axis in range(source.type.rank)]
    for position, axis in enumerate(tiled, source.type.rank):
        start = apply("arith.muli", subscripts[axis], expr.extent(sizes.of(target, position)))
        subscripts[axis] = apply("arith.addi", start, counters[position])

    conditions = []
    if ir.attribute(pack, "operandSegmentSizes")[2]:  # There is a padding value.
        for axis in tiled:
            size = expr.extent(sizes.of(source, axis))
            conditions.append(expr.compare("ult", subscripts[axis], size))
            subscripts[axis] = expr.select(conditions[-1], subscripts[axis], expr.number(0))
    value: Expr = expr.element(source, subscripts)
    for inside in conditions:
        value = expr.select(inside, value, expr.host(pack.operands[2]))
    return [assignment(expr.element(target, counters), value)]


def read_unpack(unpack: ir.Operation, sizes: Sizes) -> list[Nest]:
    source, target = unpack.operands[0], unpack.operands[1]
    counters = [expr.counter(size) for size in sizes.shape(target)]
    outer, tiled = _tiling(unpack, target.type.rank)
    tiles = {axis: expr.extent(sizes.of(source, i)) for i, axis in enumerate(tiled, len(outer))}
    subscripts: list[Expr] = [
        apply("arith.divui", counters[axis], tiles[axis]) if axis in tiles else counters[axis]
        for axis in outer
    ]
    subscripts += (apply("arith.remui", counters[axis], tiles[axis]) for axis in tiled)
    return [assignment(expr.element(target, counters), expr.element(source, subscripts))]


def _tiling(op: ir.Operation, rank: int) -> tuple[Sequence[int], Sequence[int]]:
    """The unpacked axis behind each outer dimension, and behind each tile dimension."""
    return ir.attribute(op, "outer_dims_perm") or range(rank), ir.attribute(op, "inner_dims_pos")
