"""Loads and stores: plain, masked and in bulk."""

from __future__ import annotations

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.instructions.atomics import ordering_of
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, rule
from lowerdeck.simulator.types import BUFFER_POINTER, Numeric, Type
from lowerdeck.simulator.values import Array, Value, from_bytes, spread, take, to_bytes

BufferPointer = tuple[Array, Array, Array]


def _manner(op: Op, type_: Type) -> Manner:
    return Manner(type_.size, op.integer("alignment") or type_.alignment, ordering_of(op))


@rule("llvm.load")
def _load(op: Op) -> Effect:
    type_ = op.result_type
    if op.operand_types[0] is BUFFER_POINTER:
        return Effect(lambda threads, pointer: load_from_buffer(threads, pointer, op.result))
    manner = _manner(op, type_)
    return Effect(
        lambda threads, pointer: from_bytes(access.load(threads, pointer, manner), type_),
        polls=manner.ordering is not None,
    )


@rule("llvm.store")
def _store(op: Op) -> Effect:
    type_ = op.operand_types[0]
    if op.operand_types[1] is BUFFER_POINTER:
        return Effect(lambda threads, value, to: store_to_buffer(threads, to, value, op.operand()))
    manner = _manner(op, type_)

    def store(threads: Threads, value: Value, pointer: Array) -> None:
        access.store(threads, pointer, to_bytes(value, type_), manner)

    return Effect(store)


def load_where(
    threads: Threads, addresses: Array, mask: Array, others: Array, element: Numeric
) -> Array:
    """`others`, with the elements that `mask` chooses read from their addresses."""
    result = spread(others, len(threads)).copy()
    rows, places = np.nonzero(spread(mask, len(threads)))
    if len(rows):
        chosen = spread(addresses, len(threads))[rows, places]
        image = access.load(threads.take(rows), chosen, Manner(element.size, element.alignment))
        result[rows, places] = from_bytes(image, element)
    return result


def store_where(
    threads: Threads, addresses: Array, mask: Array, values: Array, element: Numeric
) -> None:
    rows, places = np.nonzero(spread(mask, len(threads)))
    if len(rows):
        chosen = spread(addresses, len(threads))[rows, places]
        image = to_bytes(spread(values, len(threads))[rows, places], element)
        access.store(threads.take(rows), chosen, image, Manner(element.size, element.alignment))


def _element_addresses(op: Op, pointer: Array, mask: Array, element: Numeric) -> Array:
    if pointer.ndim == 2:
        return pointer
    packed = op.name.endswith(("expandload", "compressstore"))
    index = np.cumsum(mask, axis=1) - 1 if packed else np.arange(mask.shape[1])[None]
    return pointer[:, None] + (index * element.size).astype(np.uint64)


@rule("llvm.intr.masked.load", "llvm.intr.masked.gather", "llvm.intr.masked.expandload")
def _masked_load(op: Op) -> Effect:
    element = op.result.element
    zeros = np.zeros((1, *op.result.shape), element.dtype)

    def load(threads: Threads, pointer: Array, mask: Array, others: Array = zeros) -> Array:
        addresses = _element_addresses(op, pointer, mask, element)
        return load_where(threads, addresses, mask, others, element)

    return Effect(load)


@rule("llvm.intr.masked.store", "llvm.intr.masked.scatter", "llvm.intr.masked.compressstore")
def _masked_store(op: Op) -> Effect:
    element = op.operand().element

    def store(threads: Threads, values: Array, pointer: Array, mask: Array) -> None:
        store_where(threads, _element_addresses(op, pointer, mask, element), mask, values, element)

    return Effect(store)


def _buffer_elements(pointer: BufferPointer, type_: Numeric) -> tuple[Array, Array]:
    """The address of each element, and whether it lies within the buffer."""
    base, extent, offset = pointer
    size = type_.element.size
    offsets = offset[:, None] + np.arange(0, type_.size, size, dtype=np.uint64)
    return base[:, None] + offsets, offsets + size <= extent[:, None]


def load_from_buffer(threads: Threads, pointer: BufferPointer, type_: Numeric) -> Array:
    """Outside an AMD buffer, a load reads zeros and a store does nothing."""
    zeros = np.zeros((1, type_.length or 1), type_.dtype)
    loaded = load_where(threads, *_buffer_elements(pointer, type_), zeros, type_.element)
    return loaded.reshape(-1, *type_.shape)


def store_to_buffer(threads: Threads, pointer: BufferPointer, value: Array, type_: Numeric) -> None:
    elements = value.reshape(len(value), -1)
    store_where(threads, *_buffer_elements(pointer, type_), elements, type_.element)


@rule("llvm.intr.memcpy", "llvm.intr.memcpy.inline", "llvm.intr.memmove", "memcpy", "memmove")
@rule("llvm.intr.memset", "llvm.intr.memset.inline", "memset")
def _bulk(op: Op) -> Effect:
    fixed = np.array([op.integer("len")])

    def transfer(threads: Threads, to: Array, source: Array, sizes: Array = fixed) -> Array:
        for size in np.unique(sizes[sizes > 0]).tolist():
            rows = np.flatnonzero(spread(sizes == size, len(threads)))
            some, origin = threads.take(rows), take(source, rows)
            if "memset" in op.name:
                image = origin.astype(np.uint8)[:, None].repeat(size, axis=1)
            else:
                image = access.load(some, origin, Manner(size))
            access.store(some, take(to, rows), image, Manner(size))
        return to

    return Effect(transfer)
