"""Applies the swizzles and tilings that a buffer's type states."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.attributions import private_attributions, workgroup_attributions
from lowerdeck.ir import build
from lowerdeck.ir.editing import replace_op
from lowerdeck.ir.memrefs import is_strided
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization.rules import device_code

_USERS = ("memref.load", "memref.store", "memref.dealloc")


class NormalizeLayouts(Pass):
    """Gives a kernel's own buffers the identity layout, where theirs is not strided.

    Each load and store applies the layout's map instead. A buffer that has a dynamic size, or that
    is used in any other way, stays as it is.
    """

    name = "normalize-layouts"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            if _buffers_with_maps(code):
                ir.run_native(code, "lower-affine")
                for buffer in _buffers_with_maps(code):
                    _normalize(buffer)


def _buffers_with_maps(code: ir.Operation) -> list[ir.Value]:
    buffers: list[ir.Value] = []
    for op in ir.find(code, *ALLOCATIONS, "gpu.func"):
        is_function = op.name == "gpu.func"
        buffers += (
            [*workgroup_attributions(op), *private_attributions(op)] if is_function else op.results
        )
    return [buffer for buffer in buffers if not is_strided(buffer.type)]


def _normalize(buffer: ir.Value) -> None:
    type_, users = buffer.type, ir.users(buffer)
    layout = type_.affine_map
    if layout.n_symbols or not type_.has_static_shape or any(op.name not in _USERS for op in users):
        return
    ranges = [_range(result, type_.shape) for result in layout.results]
    if any(low < 0 for low, _ in ranges):
        raise ir.error(buffer, f"the layout of {type_} may lead before the buffer's start")
    shape = [high + 1 for _, high in ranges]
    buffer.set_type(ir.MemRefType.get(shape, type_.element_type, None, type_.memory_space))
    for op in users:
        if op.name == "memref.dealloc":
            continue
        operands = list(op.operands)
        first_index = operands.index(buffer) + 1
        with build.before(op):
            indices = [_apply(result, operands[first_index:]) for result in layout.results]
            types = [result.type for result in op.results]
            replace_op(op, build.op(op.name, [*operands[:first_index], *indices], types).results)
        op.erase()


def _apply(expression: ir.AffineExpr, indices: list[ir.Value]) -> ir.Value:
    map_ = ir.AffineMapAttr.get(ir.AffineMap.get(len(indices), 0, [expression]))
    return build.value("affine.apply", indices, build.index_type(), map=map_)


def _range(expression: ir.AffineExpr, shape: list[int]) -> tuple[int, int]:
    """Bounds on `expression` for indices within `shape`. Factors and divisors are constants."""
    if isinstance(expression, ir.AffineConstantExpr):
        return expression.value, expression.value
    if isinstance(expression, ir.AffineDimExpr):
        return 0, shape[expression.position] - 1
    (low, high), (least, most) = (_range(side, shape) for side in (expression.lhs, expression.rhs))
    if isinstance(expression, ir.AffineAddExpr):
        return low + least, high + most
    if isinstance(expression, ir.AffineMulExpr):
        return min(low * most, high * most), max(low * most, high * most)
    divisor = max(most, 1)  # Any other is undefined.
    if isinstance(expression, ir.AffineModExpr):
        return 0, divisor - 1
    rounding = divisor - 1 if isinstance(expression, ir.AffineCeilDivExpr) else 0
    return (low + rounding) // divisor, (high + rounding) // divisor
