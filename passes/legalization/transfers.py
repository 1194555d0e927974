"""The forms of `vector.transfer_read` and `transfer_write` that MLIR's patterns do not lower."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.elementwise import assemble, extract, insert
from lowerdeck.passes.legalization.rules import Replacement


def _axes(transfer: ir.Operation) -> dict[int, int]:
    """For each dimension of the vector that is not broadcast, that of the memref."""
    results = ir.AffineMapAttr(transfer.attributes["permutation_map"]).value.results
    return {
        dimension: ir.AffineDimExpr(result).position
        for dimension, result in enumerate(results)
        if str(result) != "0"
    }


def on_memref_of_vectors(op: ir.Operation) -> Replacement:
    """Moves one element of the memref at a time."""
    operands = list(op.operands)
    data = operands.pop(0) if op.name == "vector.transfer_write" else None
    memref, *corner = operands[: 1 + operands[0].type.rank]
    type_, element = op.result.type if data is None else data.type, memref.type.element_type
    if not isinstance(element, ir.VectorType):
        return None
    axes, in_bounds = _axes(op), [bool(flag) for flag in op.attributes["in_bounds"]]
    outer, inner = type_.shape[: len(in_bounds)], type_.shape[len(in_bounds) :]
    if (inner, type_.element_type) != (element.shape, element.element_type):
        raise ir.error(op, f"a transfer must end in the elements of its memref, {element}")

    def move(position: Sequence[int]) -> list[ir.Value]:
        indices, is_inside = list(corner), build.constant(1, build.int_type(1))
        for dimension, axis in axes.items():
            indices[axis] = build.arith("addi", corner[axis], position[dimension])
            if not in_bounds[dimension]:
                fits = build.compare("slt", indices[axis], build.dim(memref, axis))
                is_inside = build.arith("andi", is_inside, fits)
        if data is None:
            padding = operands[-1]
            return build.if_(
                is_inside, lambda: [build.load(memref, indices)], lambda: [padding], [element]
            )
        part = extract(data, position)
        return build.if_(is_inside, lambda: list(build.store(part, memref, indices).results))

    parts = {position: move(position) for position in product(*map(range, outer))}
    if data is not None:
        return []
    result = build.value("ub.poison", [], type_)
    for position, [part] in parts.items():
        result = insert(part, result, position)
    return result


def select_passthru(op: ir.Operation) -> Replacement:
    """Takes the passthru of a `vector.mask` around a read, or nothing, out of it, into a select."""
    read = ir.ops_in(ir.body(op))[0]
    if read.name == "vector.yield" and len(op.operands) == 2:
        return build.select(op.operands[0], read.operands[0], op.operands[1])
    if len(op.operands) == 1 or read.name != "vector.transfer_read":
        return None
    (mask, passthru), type_, axes = op.operands, op.result.type, _axes(read)
    # The mask has the memref's order of dimensions, and none that are broadcast.
    order = sorted(axes, key=axes.__getitem__)
    flags = [
        extract(mask, [position[dimension] for dimension in order] or [0])
        for position in product(*map(range, type_.shape))
    ]
    masked = build.op(op.name, [mask], [type_], regions=1)
    build.fill_region(masked.regions[0], [], lambda: [read.clone().result], "vector.yield")
    return build.select(assemble(flags, type_), masked.result, passthru)
