"""Lowers any matrix to `Fragment`s, and any product to what the chip has."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.ir import build, llvm, memrefs
from lowerdeck.passes.legalization.elementwise import convert, elements, extract, insert
from lowerdeck.passes.legalization.mma.fragments import Fragment
from lowerdeck.passes.legalization.mma.matrix import PREFIX, Matrix, elementwise, matrices_of
from lowerdeck.passes.legalization.rules import all_values
from lowerdeck.passes.legalization.vendors import Vendor

_SIDE = 16
_HARDWARE_FACTORS = (Matrix(_SIDE, _SIDE, "f16", "A"), Matrix(_SIDE, _SIDE, "f16", "B"))


def lower_to_fragments(
    function: ir.Operation, ops: Sequence[ir.Operation], width: int, vendor: Vendor
) -> None:
    """Replaces `ops`, and gives every matrix that passes through control flow its new type."""
    fragments = [[Fragment(item, width, vendor) for item in matrices_of(op)] for op in ops]
    for value in all_values(function):
        if (matrix := Matrix.of(value.type)) is None:
            continue
        if value in list(ir.body(function).arguments):
            raise ir.error(value, f"{vendor.target.chip} cannot take this matrix as an argument")
        fragment = Fragment(matrix, width, vendor)
        if fragment.lines > width:
            raise ir.error(value, f"{width} lanes cannot hold a {value.type}")
        value.set_type(fragment.type)
    for op, own in zip(ops, fragments, strict=True):
        with build.before(op):
            result = _RULES[op.name.removeprefix(PREFIX)](op, *own)
        if result is not None:
            op.result.replace_all_uses_with(result)
        op.erase()


def _as(scalar: ir.Value, type_: ir.Type) -> ir.Value:
    """Adds or drops the sign of an integer type."""
    return scalar if scalar.type == type_ else llvm.across_conversion(scalar, type_)


@dataclass(frozen=True)
class _Window:
    """The memory of a load or store, indexed by line and by position in the line."""

    memref: ir.Value
    line: ir.Value
    positions: list[ir.Value]

    @classmethod
    def of(cls, op: ir.Operation, operands: Sequence[ir.Value], fragment: Fragment) -> _Window:
        memref, *indices = operands
        element = memref.type.element_type
        if str(element).lstrip("su") != str(fragment.matrix.scalar):
            raise ir.error(op, f"a matrix of {fragment.matrix.element} cannot be in {memref.type}")
        strides = [ir.attribute(op, "leadDimension"), 1]
        if (fragment.matrix.role == "A") == ("transpose" in op.attributes):
            strides.reverse()
        shape = [fragment.lines, fragment.line_length]
        start = fragment.own_start()
        positions = [build.arith("addi", start, step) for step in range(fragment.run_length)]
        return cls(
            memrefs.strided_view(memref, indices, shape, strides), fragment.own_line(), positions
        )

    def indices(self, position: ir.Value) -> list[ir.Value]:
        return [build.unsigned_index(self.line), build.unsigned_index(position)]


def _load(op: ir.Operation, fragment: Fragment) -> ir.Value:
    window = _Window.of(op, list(op.operands), fragment)
    zero = build.constant(0, fragment.matrix.scalar)

    def load(position: ir.Value) -> ir.Value:
        def access() -> list[ir.Value]:
            return [_as(build.load(window.memref, window.indices(position)), zero.type)]

        return fragment.if_inside(position, access, [zero])[0]

    return build.from_elements([load(position) for position in window.positions])


def _store(op: ir.Operation, fragment: Fragment) -> None:
    registers, *place = op.operands
    window = _Window.of(op, place, fragment)

    def store(scalar: ir.Value, position: ir.Value) -> None:
        def access() -> list[ir.Value]:
            stored = _as(scalar, window.memref.type.element_type)
            return list(build.store(stored, window.memref, window.indices(position)).results)

        fragment.if_inside(position, access, [])

    for scalar, position in zip(elements(registers), window.positions, strict=True):
        store(scalar, position)


def _constant(op: ir.Operation, fragment: Fragment) -> ir.Value:
    scalar = _as(op.operands[0], fragment.matrix.scalar)
    return build.value("vector.broadcast", [scalar], fragment.type)


def _own_position(op: ir.Operation, indices: Sequence[ir.Value]) -> Sequence[ir.Value]:
    if len(indices) != 1:
        raise ir.error(op, "a lane's elements of a matrix are numbered by one index")
    return indices


def _extract(op: ir.Operation, fragment: Fragment) -> ir.Value:
    registers, *indices = op.operands
    return _as(extract(registers, _own_position(op, indices)), op.result.type)


def _insert(op: ir.Operation, fragment: Fragment, _: Fragment) -> ir.Value:
    scalar, registers, *indices = op.operands
    return insert(_as(scalar, fragment.matrix.scalar), registers, _own_position(op, indices))


def _compute(op: ir.Operation, a: Fragment, b: Fragment, c: Fragment, _: Fragment) -> ir.Value:
    """Sums of f16 are made in f32, and rounded at the end."""
    lhs, rhs, totals = op.operands
    if len({item.matrix.element.startswith("f") for item in (a, b, c)}) > 1:
        raise ir.error(op, "a product of matrices cannot mix floats and integers")
    if c.matrix.element == "f16":
        totals = _resize(totals, c.matrix, ir.F32Type.get())
    target = a.vendor.target
    is_whole = (a.matrix, b.matrix) == _HARDWARE_FACTORS and a.width == target.subgroup_size
    is_whole &= isinstance(totals.type.element_type, ir.F32Type)
    if is_whole and target.has("mfma"):
        totals = _instruction("amdgpu.mfma", lhs, rhs, totals)
    elif is_whole and target.has("wmma_gfx12"):
        totals = _instruction("amdgpu.wmma", lhs, rhs, totals)
    elif is_whole and target.has("wmma"):
        rows, columns = _whole_lines(a, lhs, b, rhs)
        totals = _instruction("amdgpu.wmma", rows, columns, totals)
    else:
        ir.remark(op, f"this product does not use the matrix instructions of {target.chip}")
        totals = _multiply_by_shuffles(a, lhs, b, rhs, c, totals)
    return convert("truncf", totals, c.matrix.scalar)


def _instruction(name: str, lhs: ir.Value, rhs: ir.Value, totals: ir.Value) -> ir.Value:
    shape = dict.fromkeys("mnk", ir.IntegerAttr.get(build.int_type(32), _SIDE))
    return build.value(name, [lhs, rhs, totals], totals.type, **shape)


def _whole_lines(a: Fragment, lhs: ir.Value, b: Fragment, rhs: ir.Value) -> list[ir.Value]:
    """gfx11 takes a whole line from each lane, and deals the rows of C to the halves in turn."""
    line = a.own_line()
    half, step = build.arith("remui", line, 2), build.arith("divui", line, 2)
    row = build.arith("addi", build.arith("muli", half, _SIDE // 2), step)
    return [build.from_elements(a.read_line(lhs, row)), build.from_elements(b.read_line(rhs, line))]


def _resize(value: ir.Value, matrix: Matrix, element: ir.Type) -> ir.Value:
    if isinstance(element, ir.FloatType):
        cast = "extf" if matrix.scalar.width < element.width else "truncf"
    else:
        cast = "extui" if matrix.element.startswith("u") else "extsi"
    return convert(cast, value, element)


def _multiply_by_shuffles(
    a: Fragment, lhs: ir.Value, b: Fragment, rhs: ir.Value, c: Fragment, totals: ir.Value
) -> ir.Value:
    element = totals.type.element_type
    column = [_resize(item, b.matrix, element) for item in b.read_line(rhs, c.own_line())]
    first_row = c.own_start()

    def add_row(position: ir.Value, totals: ir.Value) -> list[ir.Value]:
        row = build.arith("addi", first_row, build.cast("index_cast", position, first_row.type))
        factors = a.read_line(lhs, build.arith("minui", row, a.lines - 1))
        total = extract(totals, [position])
        for left, right in zip(factors, column, strict=True):
            total = _multiply_add(_resize(left, a.matrix, element), right, total)
        return [insert(total, totals, [position])]

    return build.for_(0, c.run_length, 1, add_row, [totals])[0]


def _multiply_add(left: ir.Value, right: ir.Value, total: ir.Value) -> ir.Value:
    if isinstance(total.type, ir.FloatType):
        return build.value("math.fma", [left, right, total], total.type)
    return build.arith("addi", build.arith("muli", left, right), total)


_RULES: Mapping[str, Callable[..., ir.Value | None]] = {
    "load_matrix": _load,
    "store_matrix": _store,
    "constant_matrix": _constant,
    "extract_thread_local": _extract,
    "insert_thread_local": _insert,
    "elementwise": lambda op, *_: elementwise(op, list(op.operands), op.result.type),
    "compute": _compute,
}
