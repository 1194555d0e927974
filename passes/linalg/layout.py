"""How a nest walks through memory: which loops are contiguous, and in what order they nest."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import has_identity_layout
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import product
from lowerdeck.passes.linalg import buffers
from lowerdeck.passes.linalg.expr import Coordinate, Element, Expr, Loop, Reduce
from lowerdeck.passes.linalg.nest import Nest, loops_among

_TYPICAL_SIZE = 4096
"""What schedules assume of a dynamic size."""


def estimate(loops: Iterable[Loop]) -> int:
    """The number of steps of `loops` together."""
    return math.prod(_TYPICAL_SIZE if n.size.static is None else n.size.static for n in loops)


def is_addressable(type_: ir.Type) -> bool:
    """Whether a vector of `type_` lies in memory as an array of it does."""
    scalar = isinstance(type_, ir.IntegerType | ir.FloatType | ir.IndexType)
    return scalar and ir.bit_width(type_) in (8, 16, 32, 64)


def contiguous_loop(access: Element) -> Loop | None:
    """The loop whose consecutive steps touch neighbouring elements, so that a vector can."""
    type_ = access.buffer.type
    if not access.operands or not is_addressable(access.type) or not buffers.is_strided(type_):
        return None
    *outer, last = access.operands
    if not isinstance(last, Loop) or any(last in subscript.loops for subscript in outer):
        return None
    return last if buffers.static_strides(type_)[-1] == 1 else None


def fastest_loop(access: Element) -> Loop | None:
    """The loop whose steps move `access` the least, if it is a subscript by itself."""
    type_ = access.buffer.type
    strides = buffers.static_strides(type_) if buffers.is_strided(type_) else []
    varying = [axis for axis, subscript in enumerate(access.operands) if subscript.loops]
    if not varying:
        return None
    axis = min(reversed(varying), key=lambda a: abs(strides[a] or math.inf) if strides else 0)
    subscript = access.operands[axis]
    return subscript if isinstance(subscript, Loop) else None


def bytes_touched(access: Element) -> int:
    return estimate(access.loops) * max(ir.bit_width(access.type) // 8, 1)


def in_memory_order(loops: Sequence[Loop], access: Element) -> tuple[Loop, ...]:
    """`loops`, outermost first, as `access` has them."""
    depth = {loop: axis for axis, index in enumerate(access.operands) for loop in index.loops}
    fastest = fastest_loop(access)
    return tuple(sorted(loops, key=lambda loop: (loop is fastest, depth.get(loop, -1))))


def collapse_loops(nest: Nest) -> Nest:
    """Makes one loop of neighbours that walk through every buffer as one would.

    The views of the buffers go to the current insertion point.
    """
    inner_of = _mergeable_pairs(nest)
    if not inner_of:
        return nest
    absorbed = set(inner_of.values())
    merged: dict[Expr, Loop] = {}
    for loop in nest.loops:
        if loop in inner_of and loop not in absorbed:
            run = [loop]
            while run[-1] in inner_of:
                run.append(inner_of[run[-1]])
            merged[loop] = replace(loop, size=product(member.size for member in run))

    view = cache(_collapsed)  # An update in place must stay one access to one buffer.

    def change(node: Expr, operands: list[Expr]) -> Expr:
        kept = [
            new for new, old in zip(operands, node.operands, strict=True) if old not in absorbed
        ]
        if len(kept) == len(operands):
            return merged.get(node) or node.over(operands)
        if isinstance(node, Element):
            starts = tuple(axis for axis, old in enumerate(node.operands) if old not in absorbed)
            return replace(node, buffer=view(node.buffer, starts), operands=tuple(kept))
        return replace(node, operands=tuple(kept))

    def remaining(loops: Sequence[Loop]) -> tuple[Loop, ...]:
        return tuple(merged.get(loop, loop) for loop in loops if loop not in absorbed)

    collapsed = nest.rewritten(change)
    return replace(collapsed, parallel=remaining(nest.parallel), reduced=remaining(nest.reduced))


def flatten_loops(nest: Nest) -> Nest | None:
    """Makes one loop of an elementwise nest's, so that its vectors may run across rows.

    None unless the outputs and the largest input are dense, and in the order of the loops.
    """

    def is_flat(access: Element) -> bool:
        dense = has_identity_layout(access.buffer.type) and not access.gathered
        return dense and access.operands == nest.parallel

    largest = max([*nest.loads, *nest.targets], key=bytes_touched)
    if not all(map(is_flat, [largest, *nest.targets])):
        return None
    sizes = tuple(loop.size for loop in nest.parallel)
    flat = replace(nest.parallel[0], size=product(sizes))
    view = cache(_collapsed)

    def change(node: Expr, operands: list[Expr]) -> Expr:
        if isinstance(node, Loop):
            return Coordinate(node.type, (flat,), sizes, nest.parallel.index(node))
        if isinstance(node, Element) and is_flat(node):
            return replace(node, buffer=view(node.buffer, (0,)), operands=(flat,))
        return node.over(operands)

    return replace(nest.rewritten(change), parallel=(flat,))


def _mergeable_pairs(nest: Nest) -> dict[Loop, Loop]:
    """Maps a loop to the one that follows it wherever either of them is used."""
    uses: Counter[Expr] = Counter()
    pairs: Counter[tuple[Loop, Loop]] = Counter()
    for node in {*nest.nodes, *nest.targets}:
        uses.update(node.operands[:1] if isinstance(node, Reduce) else node.operands)
        if isinstance(node, Element):
            for axis, (outer, inner) in enumerate(pairwise(node.operands)):
                if isinstance(outer, Loop) and isinstance(inner, Loop):
                    pairs[outer, inner] += _are_one_run(node, axis)
    uses.update(loops_among(nest.values))
    return {
        outer: inner
        for (outer, inner), count in pairs.items()
        if count == uses[outer] == uses[inner]
        and outer is not inner
        and (outer in nest.reduced) == (inner in nest.reduced)
    }


def _are_one_run(access: Element, axis: int) -> bool:
    """Whether a step past the end of the axis after `axis` is a step along `axis`."""
    type_ = access.buffer.type
    if access.gathered or not buffers.is_strided(type_):
        return False
    if has_identity_layout(type_):
        return True
    outer_stride, inner_stride = buffers.static_strides(type_)[axis : axis + 2]
    return inner_stride is not None and outer_stride == inner_stride * type_.shape[axis + 1]


def _collapsed(buffer: ir.Value, starts: Sequence[int]) -> ir.Value:
    """A view with one dimension for each run of axes that begins at one of `starts`."""
    type_ = buffer.type
    runs = [range(start, stop) for start, stop in pairwise([*starts, type_.rank])]
    shape = [
        ir.ShapedType.get_dynamic_size()
        if any(map(type_.is_dynamic_dim, run))
        else math.prod(type_.shape[axis] for axis in run)
        for run in runs
    ]
    layout = None
    if not has_identity_layout(type_):
        strides, offset = type_.get_strides_and_offset()
        layout = ir.StridedLayoutAttr.get(offset, [strides[run[-1]] for run in runs])
    result = ir.MemRefType.get(shape, type_.element_type, layout, type_.memory_space)
    return build.value("memref.collapse_shape", [buffer], result, reassociation=runs)
