"""Lowers the vector dialect to one-dimensional accesses and plain arithmetic."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import reduce
from itertools import chain, product, zip_longest

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization import rearranging, transfers, vector_memory
from lowerdeck.passes.legalization.elementwise import (
    assemble,
    convert,
    element_bits,
    elements,
    is_vector,
)
from lowerdeck.passes.legalization.native_patterns import apply_native_patterns
from lowerdeck.passes.legalization.reductions import combiner
from lowerdeck.passes.legalization.rules import Replacement, Rule, apply_rules, enum_case

_HIGH_LEVEL = frozenset({
    "vector.contract", "vector.outerproduct", "vector.multi_reduction", "vector.scan",
    "vector.mask", "vector.transfer_read", "vector.transfer_write", "vector.interleave",
    "vector.deinterleave",
})  # fmt: skip

_NATIVE_ROUNDS = (
    ("vector.lower_masked_transfers",),
    (
        'vector.lower_contraction lowering_strategy = "outerproduct"',
        "vector.lower_outerproduct",
        "vector.reorder_multi_reduction_dims",
        "vector.multi_reduction_flattening",
        "vector.multi_reduction_unrolling",
        "vector.lower_scan",
        "vector.lower_interleave",
        "vector.transfer_permutation_patterns",
    ),
    ("vector.transfer_to_scf max_transfer_rank = 1 full_unroll = true",),
    (
        "vector.lower_masks",
        "vector.materialize_masks",
        "vector.lower_transfer max_transfer_rank = 1",
    ),
)

_FLOAT_EXTREMES = ("minimumf", "maximumf", "minnumf", "maxnumf")
_IDENTITIES = {
    "add": -0.0, "mul": 1, "and": -1, "or": 0, "xor": 0, "minui": -1, "maxui": 0,
    "minimumf": math.inf, "maximumf": -math.inf, "minnumf": math.nan, "maxnumf": math.nan,
}  # fmt: skip


class LowerVectorOps(Pass):
    """Lowers transfers, contractions, masks and n-dimensional accesses in each `gpu.module`.

    A contraction widens its operands to its accumulator's type and uses `vector.fma`. Memory
    holds an `i1` or `i4` in a byte of its own, whether a scalar or a vector is accessed.
    """

    name = "lower-vector-ops"

    def run(self, module: ir.Operation) -> None:
        for code in ir.gpu_modules(module):
            ops = [op for op in ir.walk(code) if op.name.startswith("vector.")]
            names = {op.name for op in ops}
            for op in ops:
                if op.name in _PREPARATIONS:
                    _PREPARATIONS[op.name](op)
            if names & _HIGH_LEVEL:
                apply_rules(code, _BEFORE_NATIVE)
                apply_native_patterns(code, _NATIVE_ROUNDS)
            if names:
                apply_rules(code, _RULES)


def _widen_operands(contraction: ir.Operation) -> None:
    element = ir.element_type(contraction.result.type)
    cast = "extf" if isinstance(element, ir.FloatType) else "extsi"
    is_masked = contraction.parent.name == "vector.mask"
    with build.before(contraction.parent if is_masked else contraction):
        for side in (0, 1):
            if element_bits(contraction.operands[side]) < ir.bit_width(element):
                contraction.operands[side] = convert(cast, contraction.operands[side], element)


def _contraction(op: ir.Operation) -> Replacement:
    """MLIR's patterns leave what is neither a sum nor shaped like a matrix product."""
    return None if op.parent.name == "vector.mask" else _contract(op, None)


def _contract(op: ir.Operation, mask: ir.Value | None) -> ir.Value:
    maps = [
        [ir.AffineDimExpr(result).position for result in ir.AffineMapAttr(item).value.results]
        for item in op.attributes["indexing_maps"]
    ]
    shapes: list[list[int]] = [side.type.shape if is_vector(side) else [] for side in op.operands]
    sizes = dict(zip(chain(*maps), chain(*shapes), strict=True))
    lhs, rhs, totals = (
        dict(zip(product(*map(range, shape)), elements(side), strict=True))
        for shape, side in zip(shapes, op.operands, strict=True)
    )
    multiply, combine = combiner("mul"), combiner(enum_case(op, "kind"))
    points = product(*(range(sizes[axis]) for axis in sorted(sizes)))
    for point, is_on in zip_longest(points, [] if mask is None else elements(mask)):
        left, right, at = (tuple(point[axis] for axis in axes) for axes in maps)
        total = combine(totals[at], multiply(lhs[left], rhs[right]))
        totals[at] = total if is_on is None else build.select(is_on, total, totals[at])
    return assemble(list(totals.values()), op.result.type)


def _reduce(op: ir.Operation, vector: ir.Value) -> ir.Value:
    scalars = [*list(op.operands)[1:], *elements(vector)]
    return reduce(combiner(enum_case(op, "kind")), scalars)


def _reduction(op: ir.Operation) -> Replacement:
    """Spelt out, minima and maxima get the treatment of NaN that `lower-math` gives them."""
    is_extreme = enum_case(op, "kind") in _FLOAT_EXTREMES
    return _reduce(op, op.operands[0]) if is_extreme and op.parent.name != "vector.mask" else None


def _masked_reduction(op: ir.Operation) -> Replacement:
    reduction = ir.ops_in(ir.body(op))[0]
    if reduction.name == "vector.contract":
        return _contract(reduction, op.operands[0])
    if reduction.name != "vector.reduction":
        return None
    vector, kind = reduction.operands[0], enum_case(reduction, "kind")
    sign = 1 << element_bits(vector) - 1
    identity = {**_IDENTITIES, "minsi": sign - 1, "maxsi": -sign}[kind]
    return _reduce(reduction, build.select(op.operands[0], vector, identity))


_PREPARATIONS = {
    "vector.contract": _widen_operands,
    "vector.type_cast": vector_memory.bypass_type_cast,
}

_BEFORE_NATIVE: Mapping[str, Rule] = {
    "vector.mask": transfers.select_passthru,
    "vector.transfer_read": transfers.on_memref_of_vectors,
    "vector.transfer_write": transfers.on_memref_of_vectors,
}

_RULES: Mapping[str, Rule] = {
    **vector_memory.RULES,
    **rearranging.RULES,
    "vector.contract": _contraction,
    "vector.reduction": _reduction,
    "vector.mask": _masked_reduction,
}
