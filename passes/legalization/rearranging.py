"""Ops that move a vector's elements or bits about, in the forms that LLVM cannot take."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from math import lcm, prod

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.elementwise import (
    assemble,
    element_bits,
    elements,
    extract,
    flatten,
    from_bits,
    insert,
    is_vector,
    resize,
    shaped_like,
    to_bits,
)
from lowerdeck.passes.legalization.rules import Replacement, Rule

_Position = Sequence["int | ir.Value"]


def _awkward_position(op: ir.Operation, vector: ir.Value, part: ir.Value) -> _Position | None:
    """Where an extract or insert acts, if LLVM cannot index the vector there."""
    static, rank = ir.attribute(op, "static_position"), vector.type.rank
    is_dynamic = list(map(ir.ShapedType.is_dynamic_size, static))
    is_wrapped_scalar = len(static) == rank and is_vector(part)
    if not (is_wrapped_scalar or any(is_dynamic[: rank - 1])):
        return None
    dynamic = iter(list(op.operands)[-sum(is_dynamic) :])
    return [next(dynamic) if is_dynamic[axis] else item for axis, item in enumerate(static)]


def _read(vector: ir.Value, position: _Position) -> ir.Value:
    """A row that is chosen at run time is selected, so that the vector stays in registers."""
    if not position:
        return vector
    first, *rest = position
    if isinstance(first, int) or vector.type.rank == 1:
        return _read(extract(vector, [first]), rest)
    chosen = extract(vector, [0])
    for row in range(1, vector.type.shape[0]):
        chosen = build.select(build.compare("eq", first, row), extract(vector, [row]), chosen)
    return _read(chosen, rest)


def _write(part: ir.Value, vector: ir.Value, position: _Position) -> ir.Value:
    if not position:
        return part
    first, *rest = position
    changed = _write(part, _read(vector, [first]), rest) if rest else part
    if isinstance(first, int) or vector.type.rank == 1:
        return insert(changed, vector, [first])
    for row in range(vector.type.shape[0]):
        kept = build.select(build.compare("eq", first, row), changed, extract(vector, [row]))
        vector = insert(kept, vector, [row])
    return vector


def _extract(op: ir.Operation) -> Replacement:
    if (position := _awkward_position(op, op.operands[0], op.result)) is None:
        return None
    part = _read(op.operands[0], position)
    return part if part.type == op.result.type else assemble(elements(part), op.result.type)


def _insert(op: ir.Operation) -> Replacement:
    part, vector = op.operands[0], op.operands[1]
    if (position := _awkward_position(op, vector, part)) is None:
        return None
    if len(position) == vector.type.rank:
        [part] = elements(part)
    return _write(part, vector, position) if position else assemble([part], vector.type)


def _bitcast(op: ir.Operation) -> Replacement:
    [source], type_ = op.operands, op.result.type
    sides = source.type.element_type, type_.element_type
    is_odd = any(ir.bit_width(side).bit_count() > 1 for side in sides)
    if not is_odd and type_.rank <= 1 and build.index_type() not in sides:
        return None
    bits, width = to_bits(flatten(source)), ir.bit_width(type_.element_type)
    flat_type = ir.VectorType.get([prod(type_.shape)], build.int_type(width))
    if is_odd:
        flat = assemble(_regroup(elements(bits), width), flat_type)
    else:
        flat = build.value(op.name, [bits], flat_type)
    return shaped_like(from_bits(flat, type_.element_type), type_)


def _regroup(pieces: Sequence[ir.Value], width: int) -> list[ir.Value]:
    """The same bits, `width` at a time. LLVM crashes if it casts a vector of `i5` or the like."""
    old = element_bits(pieces[0])
    common = lcm(old, width)
    regrouped: list[ir.Value] = []
    for start in range(0, len(pieces), common // old):
        group = enumerate(pieces[start : start + common // old])
        placed = (build.arith("shli", resize(piece, common), at * old) for at, piece in group)
        word = reduce(partial(build.arith, "ori"), placed)
        shifted = (build.arith("shrui", word, at) for at in range(0, common, width))
        regrouped += (resize(rest, width) for rest in shifted)
    return regrouped


def _shuffle(op: ir.Operation) -> Replacement:
    """The conversion fails on a row that is left unspecified, and on operands without rows."""
    mask = ir.attribute(op, "mask")
    if not op.operands[0].type.rank:
        return build.from_elements([extract(op.operands[max(side, 0)], []) for side in mask])
    if op.result.type.rank == 1 or min(mask) >= 0:
        return None
    rows = ir.DenseI64ArrayAttr.get([max(row, 0) for row in mask])
    return build.value(op.name, list(op.operands), op.result.type, mask=rows)


def _transpose(op: ir.Operation) -> Replacement:
    """The conversion never finishes on a vector without dimensions."""
    return None if op.result.type.rank else op.operands[0]


RULES: Mapping[str, Rule] = {
    "vector.extract": _extract,
    "vector.insert": _insert,
    "vector.bitcast": _bitcast,
    "vector.shuffle": _shuffle,
    "vector.transpose": _transpose,
}
