"""The steps of a host plan that make one view from another, or read a view's description."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from lowerdeck.runtime.host.heap import Buffer
from lowerdeck.runtime.host.plan import Step
from lowerdeck.runtime.view import View, row_major_strides


def _restride(
    buffer: Buffer, shape: Sequence[int], strides: Sequence[int], shift: int = 0
) -> Buffer:
    view = buffer.view
    address = view.address + shift * view.element_size
    moved = View(address, view.element, (*shape,), (*strides,), view.writable, view.offset + shift)
    return buffer._replace(view=moved)


def _subview(step: Step, source: Buffer, *operands: int) -> Buffer:
    """`step.numbers` are the axes that the result keeps."""
    rank, strides = len(source.view.shape), source.view.strides
    offsets, sizes, steps = operands[:rank], operands[rank : 2 * rank], operands[2 * rank :]
    return _restride(
        source,
        [sizes[axis] for axis in step.numbers],
        [strides[axis] * steps[axis] for axis in step.numbers],
        sum(map(operator.mul, offsets, strides)),
    )


def _reinterpret(step: Step, source: Buffer, offset: int, *operands: int) -> Buffer:
    rank = len(operands) // 2
    return _restride(source, operands[:rank], operands[rank:], offset - source.view.offset)


def _groups(counts: Sequence[int]) -> list[range]:
    return [range(sum(counts[:index]), sum(counts[: index + 1])) for index in range(len(counts))]


def _collapse(step: Step, source: Buffer) -> Buffer:
    """`step.numbers` say how many axes each axis of the result is made of."""
    shape, strides = source.view.shape, source.view.strides
    groups = _groups(step.numbers)
    fastest = [
        max((axis for axis in group if shape[axis] != 1), default=group[-1]) for group in groups
    ]
    sizes = [math.prod(shape[axis] for axis in group) for group in groups]
    return _restride(source, sizes, [strides[axis] for axis in fastest])


def _expand(step: Step, source: Buffer, *shape: int) -> Buffer:
    """`step.numbers` say how many axes each axis of the source becomes."""
    strides = [
        outer * inner
        for outer, group in zip(source.view.strides, _groups(step.numbers), strict=True)
        for inner in row_major_strides(shape[group.start : group.stop])
    ]
    return _restride(source, shape, strides or row_major_strides(shape))


def _transpose(step: Step, source: Buffer) -> Buffer:
    shape, strides = source.view.shape, source.view.strides
    return _restride(source, [shape[a] for a in step.numbers], [strides[a] for a in step.numbers])


def _view_bytes(step: Step, source: Buffer, shift: int, *shape: int) -> Buffer:
    address, writable = source.view.address + shift, source.view.writable
    view = View(address, step.element, shape, row_major_strides(shape), writable)
    return source._replace(view=view)


def _dim(step: Step, source: Buffer, axis: int) -> int:
    if not 0 <= axis < len(source.view.shape):
        raise step.failure(f"a memref of shape {source.view.shape} has no dimension {axis}")
    return source.view.shape[axis]


def _base_pointer(step: Step, source: Buffer) -> int:
    return source.view.address - source.view.offset * source.view.element_size


def _metadata(step: Step, source: Buffer) -> list[Any]:
    view = source.view
    return [_restride(source, (), (), -view.offset), view.offset, *view.shape, *view.strides]


def reshape(source: Buffer, shape: Sequence[int]) -> Buffer:
    return _restride(source, shape, row_major_strides(shape))


RULES: dict[str, Callable[..., Any]] = {
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret,
    "memref.collapse_shape": _collapse,
    "memref.expand_shape": _expand,
    "memref.transpose": _transpose,
    "memref.view": _view_bytes,
    "memref.dim": _dim,
    "memref.rank": lambda step, source: len(source.view.shape),
    "memref.extract_aligned_pointer_as_index": _base_pointer,
    "memref.extract_strided_metadata": _metadata,
}
