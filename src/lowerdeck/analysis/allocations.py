"""What it takes to give an allocation in a kernel fixed storage, as a kernel has no heap."""

from __future__ import annotations

from collections.abc import Iterable

from lowerdeck import ir
from lowerdeck.analysis.control_flow import is_loop
from lowerdeck.analysis.memory_spaces import byte_size

ALLOCATIONS = ("memref.alloc", "memref.alloca")

_MAX_BLOCK_DIM = 1024
_MAX_DEPTH = 8


def dynamic_sizes(allocation: ir.Operation) -> list[ir.Value]:
    return list(allocation.operands)[: ir.attribute(allocation, "operandSegmentSizes")[0]]


def largest_byte_size(allocation: ir.Operation) -> int | None:
    """The most bytes that `allocation` can ask for, or None if nothing bounds it."""
    type_ = allocation.result.type
    bounds = map(_upper_bound, dynamic_sizes(allocation))
    shape = [next(bounds) if type_.is_dynamic_dim(i) else n for i, n in enumerate(type_.shape)]
    if None in shape:
        return None
    return byte_size(type_, [max(size or 0, 0) for size in shape])


def _upper_bound(size: ir.Value, depth: int = _MAX_DEPTH) -> int | None:
    """Follows the few ops with which sizes of tiles are written."""
    op = ir.defining_op(size)
    if op is None or depth == 0:
        return None
    if op.name == "arith.constant":
        return ir.constant_int(size)
    if op.name == "gpu.block_dim":
        return _largest_block_dim(op)
    if op.name == "affine.min":
        limits = filter(_is_constant, ir.AffineMapAttr(op.attributes["map"]).value.results)
        return min((ir.AffineConstantExpr(limit).value for limit in limits), default=None)
    bounds = [_upper_bound(operand, depth - 1) for operand in op.operands]
    known = [bound for bound in bounds if bound is not None]
    factors = [number for number in map(ir.constant_int, op.operands) if number is not None]
    match op.name:
        case "arith.minsi":
            return min(known, default=None)
        case "arith.remui" | "arith.remsi" if divisor := ir.constant_int(op.operands[1]):
            return abs(divisor) - 1
        case "arith.minui" | "arith.andi":
            return min((factor for factor in factors if factor >= 0), default=None)
        case "arith.index_cast" if isinstance(size.type, ir.IndexType):
            return bounds[0]
        case "arith.select":
            return max(known[-2:]) if None not in bounds[1:] else None
        case "arith.addi" if len(known) == 2:
            return sum(known)
        case "arith.muli" if len(known) == 2 and any(factor >= 0 for factor in factors):
            return known[0] * known[1]
    return None


def _is_constant(expression: ir.AffineExpr) -> bool:
    return str(expression).lstrip("-").isdigit()


def _largest_block_dim(block_dim: ir.Operation) -> int:
    function = ir.ancestor(block_dim, "gpu.func")
    known = None if function is None else ir.attribute(function, "known_block_size")
    if known is not None:
        return int(known["xyz".index(str(block_dim.attributes["dimension"])[-2])])
    return int(ir.attribute(block_dim, "upper_bound", _MAX_BLOCK_DIM))


def carried_arguments(allocation: ir.Operation, aliases: Iterable[ir.Value]) -> list[ir.Value]:
    """The `aliases` through which one run of `allocation` is still in use at its next run."""
    arguments = [alias for alias in aliases if ir.defining_op(alias) is None]
    around = set()
    op = allocation
    while arguments and op is not None and op.name not in ir.FUNCTIONS:
        blocks = list(op.block.region.blocks)
        around.update(blocks[1 : blocks.index(op.block) + 1])
        op = op.parent
        if op is not None and op.name not in ir.FUNCTIONS and is_loop(op):
            around.add(ir.body(op))
    return [argument for argument in arguments if argument.owner in around and ir.users(argument)]


def refuse_carried(allocation: ir.Operation, aliases: Iterable[ir.Value]) -> None:
    if carried := carried_arguments(allocation, aliases):
        raise ir.error(
            allocation,
            "a kernel has no heap, so this buffer cannot outlive the loop iteration that allocates "
            "it; allocate what the loop needs before it, and swap",
            [(carried[0], "a later iteration receives it here")],
        )
