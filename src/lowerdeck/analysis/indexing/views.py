"""Where a memref's elements are, and how each view changes that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lowerdeck import ir
from lowerdeck.analysis.indexing.arithmetic import Arithmetic
from lowerdeck.analysis.indexing.assumptions import INDEX_RANGE
from lowerdeck.analysis.indexing.forms import Form, power_of_two_in
from lowerdeck.analysis.memory_spaces import element_bytes, has_identity_layout

MAX_ALIGNMENT = 1 << 20

FormOf = Callable[[ir.Value], Form]


@dataclass(frozen=True)
class Layout:
    """A memref's descriptor. `base` is a byte address; the rest count elements."""

    base: Form
    offset: Form
    sizes: tuple[Form, ...]
    strides: tuple[Form, ...]
    element_bytes: int
    first: Form | None = None
    """The address of the first element, where more is known of it than the sum says."""

    @cached_property
    def start(self) -> Form:
        return self.first or self.base + self.offset * self.element_bytes

    def displacement(self, indices: Sequence[Form]) -> Form:
        """How many elements from the first one `indices` lead."""
        products = (index * stride for index, stride in zip(indices, self.strides, strict=True))
        return sum(products, Form.number(0))

    def address(self, indices: Sequence[Form]) -> Form:
        return self.start + self.displacement(indices) * self.element_bytes


def dense_strides(sizes: Sequence[Form]) -> tuple[Form, ...]:
    strides, stride = [], Form.number(1)
    for size in reversed(sizes):
        strides.append(stride)
        stride = stride * size
    return tuple(reversed(strides))


def layout_from_type(
    type_: ir.MemRefType, base: Form, dynamic: Callable[[str, int], Form]
) -> Layout:
    """What `type_` says, with `dynamic(quantity, axis)` for each number that it leaves open."""
    unknown = ir.ShapedType.get_dynamic_size()

    def form(number: int, quantity: str, axis: int) -> Form:
        return dynamic(quantity, axis) if number == unknown else Form.number(number)

    sizes = tuple(form(size, "size", axis) for axis, size in enumerate(type_.shape))
    width = element_bytes(type_.element_type)
    if has_identity_layout(type_):
        return Layout(base, Form.number(0), sizes, dense_strides(sizes), width)
    try:
        numbers, offset = type_.get_strides_and_offset()
    except RuntimeError:  # Not a strided layout. Lowering will refuse it.
        numbers, offset = [unknown] * type_.rank, unknown
    strides = tuple(form(stride, "stride", axis) for axis, stride in enumerate(numbers))
    return Layout(base, form(offset, "offset", 0), sizes, strides, width)


def opaque_layout(math: Arithmetic, type_: ir.MemRefType, alignment: int) -> Layout:
    def dynamic(quantity: str, _: int) -> Form:
        return math.opaque(0, INDEX_RANGE[1]) if quantity == "size" else math.unknown(64)

    return layout_from_type(type_, math.opaque(0, INDEX_RANGE[1], alignment), dynamic)


def view_layout(
    math: Arithmetic, op: ir.Operation, source: Layout, form_of: FormOf
) -> Layout | None:
    """The layout of a view of `source`, or None for a kind of view that is not followed."""
    type_ = op.results[0].type
    extra = (form_of(operand) for operand in list(op.operands)[1:])
    match op.name:
        case "memref.subview":
            return _subview(math, op, source, extra)
        case "memref.reinterpret_cast":
            (offset,), sizes, strides = _offsets_sizes_strides(op, extra)
            return Layout(source.base, offset, sizes, strides, source.element_bytes)
        case "memref.view":
            base = source.start + next(extra)
            return layout_from_type(type_, base, lambda *_: next(extra))
        case "memref.cast" | "memref.memory_space_cast":
            return _with_static_numbers(source, type_)
        case "memref.assume_alignment":
            return _assume_alignment(math, source, ir.attribute(op, "alignment"))
        case "memref.extract_strided_metadata":
            return Layout(source.base, Form.number(0), (), (), source.element_bytes)
        case "memref.transpose":
            results = ir.AffineMapAttr(op.attributes["permutation"]).value.results
            order = [ir.AffineDimExpr(result).position for result in results]
            sizes, strides = (tuple(of[i] for i in order) for of in (source.sizes, source.strides))
            return replace(source, sizes=sizes, strides=strides)
        case "memref.expand_shape":
            return _expand(op, source, _mixed(op, "static_output_shape", extra))
        case "memref.collapse_shape":
            return _collapse(math, op, source)
    return None


def _mixed(op: ir.Operation, name: str, dynamic: Iterator[Form]) -> tuple[Form, ...]:
    unknown = ir.ShapedType.get_dynamic_size()
    numbers = ir.attribute(op, name)
    return tuple(next(dynamic) if n == unknown else Form.number(n) for n in numbers)


def _offsets_sizes_strides(op: ir.Operation, dynamic: Iterator[Form]) -> list[tuple[Form, ...]]:
    return [_mixed(op, f"static_{name}", dynamic) for name in ("offsets", "sizes", "strides")]


def _subview(
    math: Arithmetic, op: ir.Operation, source: Layout, dynamic: Iterator[Form]
) -> Layout | None:
    offsets, sizes, steps = _offsets_sizes_strides(op, dynamic)
    strides = [stride * step for stride, step in zip(source.strides, steps, strict=True)]
    static_sizes, shape, kept = ir.attribute(op, "static_sizes"), op.result.type.shape, list[int]()
    for axis, size in enumerate(static_sizes):
        if len(kept) < len(shape) and size == shape[len(kept)]:
            kept.append(axis)
    if len(kept) < len(shape):
        return None
    if len(kept) < len(sizes):  # Of several dimensions of one element, any may be the one kept.
        pairs = zip(static_sizes, strides, strict=True)
        strides = [math.unknown(64) if size == 1 else stride for size, stride in pairs]
    moved = source.displacement(offsets)
    layout = Layout(
        source.base,
        source.offset + moved,
        tuple(sizes[axis] for axis in kept),
        tuple(strides[axis] for axis in kept),
        source.element_bytes,
        source.first and source.first + moved * source.element_bytes,
    )
    return _with_static_numbers(layout, op.result.type)


def _with_static_numbers(layout: Layout, type_: ir.MemRefType) -> Layout:
    """`layout`, with the numbers that `type_` states in place of what was worked out."""
    known = {"size": layout.sizes, "stride": layout.strides, "offset": (layout.offset,)}
    stated = layout_from_type(type_, layout.base, lambda quantity, axis: known[quantity][axis])
    return replace(stated, first=layout.first)


def _assume_alignment(math: Arithmetic, source: Layout, alignment: int) -> Layout:
    if source.start.divisor % alignment == 0:
        return source
    first = math.opaque(0, INDEX_RANGE[1], power_of_two_in(alignment, MAX_ALIGNMENT))
    return replace(source, first=first, base=first if source.offset.known == 0 else source.base)


def _expand(op: ir.Operation, source: Layout, sizes: tuple[Form, ...]) -> Layout:
    strides: list[Form] = []
    for group, stride in zip(ir.attribute(op, "reassociation"), source.strides, strict=True):
        strides += (stride * dense for dense in dense_strides([sizes[axis] for axis in group]))
    return replace(source, sizes=sizes, strides=tuple(strides or dense_strides(sizes)))


def _collapse(math: Arithmetic, op: ir.Operation, source: Layout) -> Layout:
    groups = ir.attribute(op, "reassociation")
    sizes = [dense_strides([Form.number(1), *(source.sizes[a] for a in g)])[0] for g in groups]
    # Which member gives a group its stride depends on which of them have one element.
    strides = [source.strides[g[0]] if len(g) == 1 else math.unknown(64) for g in groups]
    collapsed = replace(source, sizes=tuple(sizes), strides=tuple(strides))
    return _with_static_numbers(collapsed, op.result.type)
