"""Prepares linalg on tensors for bufferisation, with MLIR's own rewrites."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.ir.constants import elements_of
from lowerdeck.passes.linalg.generic import indexing_maps, input_count, reduces
from lowerdeck.passes.linalg.host_code import assign, host_ops, keeping_schedules
from lowerdeck.passes.linalg.tensor_ops import rewrite_as_generic

_GENERALIZE = "convert-elementwise-to-linalg,canonicalize,linalg-generalize-named-ops"
_DROP_UNIT_LOOPS = "linalg-fold-unit-extent-dims,resolve-shaped-type-result-dims,canonicalize"
_FUSE = "linalg-fuse-elementwise-ops,resolve-shaped-type-result-dims,canonicalize"
_PIN = "bufferization.dealloc_tensor"
"""Says nothing that deallocation after bufferisation needs, so it can serve as a mere use."""


def fuse_on_tensors(function: ir.Operation) -> None:
    """Makes each linalg op a generic one, and fuses elementwise ops through reshapes."""
    _erase_pins(function)
    with keeping_schedules(function):
        ir.run_native(function, _GENERALIZE)
        rewrite_as_generic(host_ops(function))
        # MLIR's rewrites take each op to write all of its output once, and drop what it held.
        if scatters := [op for op in _generics(function) if not _covers_outputs(op)]:
            for generic in scatters:
                _copy_destinations(generic)
        else:
            _fuse_elementwise(function)
        _fill_splat_constants(function)
        _unshare_destinations(function)


def _fuse_elementwise(function: ir.Operation) -> None:
    ir.run_native(function, _DROP_UNIT_LOOPS)
    for generic in _generics(function):
        _pin_reused_inputs(generic)
    _unshare_destinations(function)
    # The first round replaces unread outputs by empty tensors. Their sizes are uses of the
    # producer, which keep it from fusing until they are resolved.
    ir.run_native(function, f"{_FUSE},{_FUSE}")
    _erase_pins(function)


def _generics(function: ir.Operation) -> list[ir.Operation]:
    return [op for op in host_ops(function) if op.name == "linalg.generic" and len(op.results)]


def _covers_outputs(generic: ir.Operation) -> bool:
    """Whether each axis of each output, unless its size is 1, has a loop of its own."""
    for result, map_ in zip(
        generic.results, indexing_maps(generic)[input_count(generic) :], strict=True
    ):
        axes = [
            index for index, size in zip(map_.results, result.type.shape, strict=True) if size != 1
        ]
        if len({index.position for index in axes if isinstance(index, ir.AffineDimExpr)}) < len(
            axes
        ):
            return False
    return True


def _copy_destinations(generic: ir.Operation) -> None:
    for number in range(input_count(generic), len(generic.operands)):
        old = generic.operands[number]
        with build.before(generic):
            new = build.value("bufferization.alloc_tensor", [old], old.type, segments=(0, 1, 0))
        generic.operands[number] = new


def _pin_reused_inputs(generic: ir.Operation) -> None:
    """MLIR fuses any producer that has one use, even into a product that would repeat its work.

    A second use keeps it out.
    """
    if not any(reduces(generic)):
        return
    inputs = list(generic.operands)[: input_count(generic)]
    for operand, map_ in zip(inputs, indexing_maps(generic), strict=False):
        producer = ir.defining_op(operand)
        if producer is None or producer.name != "linalg.generic" or map_.is_permutation:
            continue
        moves_or_widens = ("arith.extf", "arith.extsi", "linalg.yield")
        if any(op.name not in moves_or_widens for op in ir.ops_in(ir.body(producer))):
            with build.before(generic):
                build.op(_PIN, [operand])


def _erase_pins(function: ir.Operation) -> None:
    for pin in ir.find(function, _PIN):
        pin.erase()


def _fill_splat_constants(function: ir.Operation) -> None:
    """A fill fuses with its user. A constant would become a buffer of the full size."""
    for op in host_ops(function):
        elements = elements_of(op, "value") if op.name == "arith.constant" else None
        if not isinstance(elements, ir.DenseElementsAttr) or not elements.is_splat:
            continue
        type_ = op.result.type
        if isinstance(type_, ir.RankedTensorType):
            with build.before(op):
                splat = elements.get_splat_value()
                scalar = build.value("arith.constant", [], type_.element_type, value=splat)
                filled = assign("linalg.fill", scalar, build.value("tensor.empty", [], type_))
            op.result.replace_all_uses_with(filled.result)
            op.erase()


def _unshare_destinations(function: ir.Operation) -> None:
    """Gives each op an empty or filled tensor of its own, right before it.

    Ops that share one would share a buffer or copy it, and either keeps them from fusing.
    """
    for op in host_ops(function):
        if op.name.startswith("linalg."):
            for number, operand in enumerate(op.operands):
                if _is_blank(operand):
                    op.operands[number] = _clone_blank(operand, op)
    ir.run_native(function, "canonicalize")


def _is_blank(value: ir.Value) -> bool:
    source = ir.defining_op(value)
    if source is None or source.name not in ("linalg.generic", "linalg.fill"):
        return source is not None and source.name == "tensor.empty"
    *inputs, destination = source.operands
    only_yields = len(ir.ops_in(ir.body(source))) == 1
    from_scalars = not any(isinstance(operand.type, ir.ShapedType) for operand in inputs)
    return only_yields and from_scalars and _is_blank(destination)


def _clone_blank(value: ir.Value, user: ir.Operation) -> ir.Value:
    clone = value.owner.operation.clone(ir.InsertionPoint(user)).operation
    if clone.name != "tensor.empty":
        last = len(clone.operands) - 1
        clone.operands[last] = _clone_blank(clone.operands[last], clone)
    return clone.result
