"""Writes as one generic op each tensor op that MLIR would bufferise slowly, or not at all."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from lowerdeck import ir
from lowerdeck.ir import build

_CAST = "builtin.unrealized_conversion_cast"


def _pad(pad: ir.Operation) -> ir.Value | None:
    """MLIR fills the whole result and then copies. That is left to it unless shapes are static."""
    source, type_ = pad.operands[0], pad.result.type
    filler = ir.terminator(ir.body(pad)).operands[0]
    is_uniform = len(ir.ops_in(ir.body(pad))) == 1 and filler not in list(ir.body(pad).arguments)
    is_static = len(pad.operands) == 1 and source.type.has_static_shape and type_.has_static_shape
    if not is_uniform or not is_static or 0 in source.type.shape:
        return None
    axes = list(zip(ir.attribute(pad, "static_low"), source.type.shape, type_.shape, strict=True))

    def element() -> ir.Value:
        subscripts, conditions = [], []
        for axis, (low, size, padded_size) in enumerate(axes):
            subscript = _counter(axis)
            if low or size != padded_size:
                shifted = build.arith("subi", subscript, low)
                conditions.append(build.compare("ult", shifted, size))
                subscript = build.select(conditions[-1], shifted, 0)
            subscripts.append(subscript)
        value = _extract(source, subscripts)
        for inside in conditions:
            value = build.select(inside, value, filler)
        return value

    return _generate(type_, [], [], element)


def _gather(gather: ir.Operation) -> ir.Value:
    """The result has the leading axes of the indices, then those of one slice of the source."""
    (source, indices), type_ = gather.operands, gather.result.type
    gathered, leading = list(ir.attribute(gather, "gather_dims")), indices.type.rank - 1
    keeps_rank = type_.rank == leading + source.type.rank
    sliced = [axis for axis in range(source.type.rank) if keeps_rank or axis not in gathered]

    def subscript(axis: int) -> ir.Value:
        if axis not in gathered:
            return _counter(leading + sliced.index(axis))
        at = [*map(_counter, range(leading)), build.constant(gathered.index(axis))]
        return build.cast("index_cast", _extract(indices, at), build.index_type())

    def element() -> ir.Value:
        return _extract(source, [subscript(axis) for axis in range(source.type.rank)])

    extents = [(indices, axis) for axis in range(leading)] + [(source, axis) for axis in sliced]
    return _generate(type_, extents, [], element)


def _reinterpret(cast: ir.Operation) -> ir.Value | None:
    """Front ends with unsigned types cast whole tensors to and from signless ones."""
    types = [value.type for value in (*cast.operands, *cast.results)]
    if len(cast.operands) != 1 or len(types) != 2 or not all(map(_holds_numbers, types)):
        return None
    source, (old, new) = cast.operands[0], types
    before, after = _signless(old.element_type), _signless(new.element_type)
    if old.shape != new.shape or (cast.name == _CAST and before != after):
        return None

    def element(value: ir.Value) -> ir.Value:
        for name, type_ in (_CAST, before), ("arith.bitcast", after), (_CAST, new.element_type):
            value = value if value.type == type_ else build.value(name, [value], type_)
        return value

    return _generate(new, [(source, axis) for axis in range(old.rank)], [source], element)


_REWRITES: dict[str, Callable[[ir.Operation], ir.Value | None]] = {
    "tensor.pad": _pad,
    "tensor.gather": _gather,
    "tensor.bitcast": _reinterpret,
    _CAST: _reinterpret,
}


def rewrite_as_generic(ops: Sequence[ir.Operation]) -> None:
    for op in [op for op in ops if op.name in _REWRITES]:
        with build.before(op):
            generic = _REWRITES[op.name](op)
        if generic is not None:
            op.result.replace_all_uses_with(generic)
            op.erase()


def _generate(
    type_: ir.RankedTensorType,
    extents: Sequence[tuple[ir.Value, int]],
    inputs: Sequence[ir.Value],
    element: Callable[..., ir.Value],
) -> ir.Value:
    """`extents` has the tensor and axis that each dynamic size comes from."""
    sizes = [
        build.value("tensor.dim", [tensor, build.constant(theirs)], build.index_type())
        for axis, (tensor, theirs) in enumerate(extents)
        if type_.is_dynamic_dim(axis)
    ]
    operands = [*inputs, build.value("tensor.empty", sizes, type_)]
    generic = build.op(
        "linalg.generic",
        operands,
        [type_],
        regions=1,
        segments=(len(inputs), 1),
        indexing_maps=[ir.AffineMapAttr.get(ir.AffineMap.get_identity(type_.rank))] * len(operands),
        iterator_types=[ir.Attribute.parse("#linalg.iterator_type<parallel>")] * type_.rank,
    )
    types = [operand.type.element_type for operand in operands]
    build.fill_region(generic.regions[0], types, lambda *x: [element(*x[:-1])], "linalg.yield")
    return generic.result


def _counter(loop: int) -> ir.Value:
    return build.value("linalg.index", [], build.index_type(), dim=loop)


def _extract(tensor: ir.Value, subscripts: Sequence[ir.Value]) -> ir.Value:
    return build.value("tensor.extract", [tensor, *subscripts], tensor.type.element_type)


def _holds_numbers(type_: ir.Type) -> bool:
    is_tensor = isinstance(type_, ir.RankedTensorType)
    return is_tensor and isinstance(type_.element_type, ir.IntegerType | ir.FloatType)


def _signless(type_: ir.Type) -> ir.Type:
    return build.int_type(type_.width) if isinstance(type_, ir.IntegerType) else type_
