"""Writes a `tensor.pad` as one generic op. MLIR would fill the whole result and then copy."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build


def pad_in_one_pass(pad: ir.Operation) -> None:
    """Leaves `pad` alone unless its shapes are static and it pads with one value."""
    source, type_ = pad.operands[0], pad.result.type
    filler = ir.terminator(ir.body(pad)).operands[0]
    is_uniform = len(ir.ops_in(ir.body(pad))) == 1 and filler not in list(ir.body(pad).arguments)
    is_static = len(pad.operands) == 1 and source.type.has_static_shape and type_.has_static_shape
    if not is_uniform or not is_static or 0 in source.type.shape:
        return
    axes = list(zip(ir.attribute(pad, "static_low"), source.type.shape, type_.shape, strict=True))

    def body(_: ir.Value) -> list[ir.Value]:
        subscripts, conditions = [], []
        for axis, (low, size, padded_size) in enumerate(axes):
            subscript = build.value("linalg.index", [], build.index_type(), dim=axis)
            if low or size != padded_size:
                shifted = build.arith("subi", subscript, low)
                conditions.append(build.compare("ult", shifted, size))
                subscript = build.select(conditions[-1], shifted, 0)
            subscripts.append(subscript)
        value = build.value("tensor.extract", [source, *subscripts], type_.element_type)
        for inside in conditions:
            value = build.select(inside, value, filler)
        return [value]

    with build.before(pad):
        generic = build.op(
            "linalg.generic",
            [build.value("tensor.empty", [], type_)],
            [type_],
            regions=1,
            segments=(0, 1),
            indexing_maps=[ir.AffineMapAttr.get(ir.AffineMap.get_identity(type_.rank))],
            iterator_types=[ir.Attribute.parse("#linalg.iterator_type<parallel>")] * type_.rank,
        )
        build.fill_region(generic.regions[0], [type_.element_type], body, "linalg.yield")
    pad.result.replace_all_uses_with(generic.result)
    pad.erase()
