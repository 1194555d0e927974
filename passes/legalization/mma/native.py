"""The matrices that the conversion gives to NVIDIA's `wmma` instructions."""

from __future__ import annotations

from collections.abc import Mapping

from lowerdeck import ir
from lowerdeck.ir import llvm
from lowerdeck.passes.legalization.mma.matrix import PREFIX, Matrix, elementwise, matrices_of
from lowerdeck.passes.legalization.rules import Replacement, Rule
from lowerdeck.targets import Feature, Target

_ROW_ALIGNMENT_BITS = 128

_SHAPES = ((16, 16, 16), (32, 8, 16), (8, 32, 16))
_FORMS: tuple[tuple[Feature, str, str, tuple[tuple[int, int, int], ...]], ...] = (
    ("subgroup_mma", "f16", "f16", _SHAPES),
    ("subgroup_mma", "f16", "f32", _SHAPES),
    # The other shapes of integers crash the translation to LLVM IR.
    ("ldmatrix", "si8", "i32", ((16, 16, 16),)),
    ("ldmatrix", "ui8", "i32", ((16, 16, 16),)),
    ("mma_sync", "f32", "f32", ((16, 16, 8),)),
    ("mma_sync", "f64", "f64", ((8, 8, 4),)),
)
"""What a chip needs, the elements of the factors and of the sum, and each m, n and k."""

# The registers in which each lane holds its part of a matrix, by element type and role.
_FRAGMENTS = {
    ("f16", "A"): ("vector<2xf16>", 8),
    ("f16", "B"): ("vector<2xf16>", 8),
    ("f16", "C"): ("vector<2xf16>", 4),
    ("f32", "C"): ("f32", 8),
    ("f64", "C"): ("f64", 2),
    ("i32", "C"): ("i32", 8),
}


def is_native(op: ir.Operation, target: Target) -> bool:
    products = [
        [Matrix(m, k, factor, "A"), Matrix(k, n, factor, "B"), Matrix(m, n, total, "C")]
        for feature, factor, total, shapes in _FORMS
        if target.has(feature)
        for m, n, k in shapes
    ]
    first, *others = matrices = matrices_of(op)
    if not any(first in product for product in products):
        return False
    match op.name.removeprefix(PREFIX):
        case "compute":
            return matrices[:3] in products
        case "load_matrix" | "store_matrix":
            row_bits: int = ir.attribute(op, "leadDimension") * first.scalar.width
            return row_bits % _ROW_ALIGNMENT_BITS == 0
        case "constant_matrix" | "elementwise":
            return (first.element, first.role) in _FRAGMENTS and set(others) <= {first}
    return False


def _elementwise(op: ir.Operation) -> Replacement:
    """Most kinds crash the conversion."""
    matrix = matrices_of(op)[0]
    name, count = _FRAGMENTS[matrix.element, matrix.role]
    register = ir.Type.parse(name)
    fragment = ir.Type.parse(f"!llvm.struct<({', '.join([name] * count)})>")
    fragments = [llvm.across_conversion(operand, fragment) for operand in op.operands]
    results = [
        elementwise(op, [llvm.field(item, [position], register) for item in fragments], register)
        for position in range(count)
    ]
    return llvm.across_conversion(llvm.struct(results, fragment), op.result.type)


RULES: Mapping[str, Rule] = {f"{PREFIX}elementwise": _elementwise}
