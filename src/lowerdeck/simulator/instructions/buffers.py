"""AMD's raw buffer instructions, which address memory through a resource with an extent."""

from __future__ import annotations

from typing import Any

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.instructions.atomics import atomically, compare_and_swap, updater
from lowerdeck.simulator.instructions.loads import BufferPointer, load_from_buffer, store_to_buffer
from lowerdeck.simulator.observer import Ordering
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, family, rule
from lowerdeck.simulator.types import integer
from lowerdeck.simulator.values import Array, spread, take

_WORD = 4

define(
    "rocdl.make.buffer.rsrc",
    lambda base, _stride, extent, _flags: (base, extent.astype(np.uint64), np.zeros(1, np.uint32)),
)


def _pointer(
    resource: BufferPointer, offset: Array, scalar_offset: Array, _: Array
) -> BufferPointer:
    """The scalar offset is added after the bounds check."""
    return resource[0] + scalar_offset, resource[1], offset


@rule("rocdl.raw.ptr.buffer.load")
def _load(op: Op) -> Effect:
    return Effect(lambda threads, *place: load_from_buffer(threads, _pointer(*place), op.result))


@rule("rocdl.raw.ptr.buffer.store")
def _store(op: Op) -> Effect:
    return Effect(
        lambda threads, value, *place: store_to_buffer(
            threads, _pointer(*place), value, op.operand()
        )
    )


@rule("rocdl.load.to.lds", "rocdl.global.load.lds")
def _load_to_workgroup(op: Op) -> Effect:
    """Each lane's bytes go to its own slot after one address. Less than a word is widened."""
    size, offset = op.integer("size"), op.integer("offset")
    unit = min(size, _WORD)
    slot_size = _WORD if size <= _WORD else 4 * _WORD

    def load(threads: Threads, source: Array | BufferPointer, first_slot: Array) -> None:
        if isinstance(source, tuple):
            pointer = (source[0], source[1], source[2] + offset)
            image = load_from_buffer(threads, pointer, integer(8 * unit, size // unit)).view(
                np.uint8
            )
        else:
            image = access.load(threads, source + offset, Manner(size))
        slots = first_slot + (offset + slot_size * threads.in_subgroup).astype(np.uint64)
        image = np.pad(image, ((0, 0), (0, _WORD - unit)))
        access.store(threads, slots, image, Manner(image.shape[1], _WORD))

    return Effect(load)


@family(r"rocdl\.raw\.ptr\.buffer\.atomic\.\w+")
def _atomic(op: Op) -> Effect:
    name, type_ = op.name.rpartition(".")[2].replace("fmax", "maxnum"), op.operand()
    update = compare_and_swap if name == "cmpswap" else updater(name, type_)

    def run(threads: Threads, *operands: Any) -> Array:
        *values, resource, offset, scalar_offset, policy = operands
        base, extent, _ = _pointer(resource, offset, scalar_offset, policy)
        inside = offset.astype(np.uint64) + type_.size <= extent
        found = np.zeros((len(threads), *type_.shape), type_.dtype)
        if len(rows := np.flatnonzero(spread(inside, len(threads)))):
            address, given = take(base + offset, rows), (take(v, rows) for v in values[::-1])
            found[rows] = atomically(threads.take(rows), address, type_, Ordering(), update, *given)
        return found

    return Effect(run, polls=op.result_is_used)
