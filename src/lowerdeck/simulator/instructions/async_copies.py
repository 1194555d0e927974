"""`cp.async`, and the bulk and tensor copies of the tensor memory accelerator (TMA)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lowerdeck.runtime.tensor_map import ENCODED_BYTES, TensorMap
from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.asynchrony import (
    InFlight,
    commit_group,
    queue,
    start_read,
    start_write,
    wait_group,
)
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.clusters import in_block_of_rank
from lowerdeck.simulator.findings import Fault, Finding
from lowerdeck.simulator.instructions.loads import load_where, store_where
from lowerdeck.simulator.instructions.mbarriers import ONE, MBarrier, barriers
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, rule
from lowerdeck.simulator.types import Numeric, integer
from lowerdeck.simulator.values import Array, spread

CHUNK = Manner(16, 16)
_BOX_ALIGNMENT = 128

define("nvvm.cp.async.commit.group", commit_group("copy"))
define("nvvm.cp.async.bulk.commit.group", commit_group("bulk"))
rule("nvvm.cp.async.wait.group")(wait_group("copy", "n"))
rule("nvvm.cp.async.bulk.wait_group")(wait_group("bulk", "group"))
define("nvvm.cp.async.bulk.prefetch", lambda *_: None)
define("nvvm.cp.async.bulk.tensor.prefetch", lambda *_: None)


def swizzle(addresses: Array, width: Array | int) -> Array:
    """Permutes the 16-byte chunks within `width` bytes by the address's 128-byte row."""
    swizzled: Array = addresses ^ (addresses >> 7 & width // CHUNK.size - 1) << 4
    return swizzled


@rule("nvvm.cp.async.shared.global")
def _copy(op: Op) -> Effect:
    size = op.integer("size")
    whole = np.array([size])

    def copy(threads: Threads, to: Array, source: Array, counts: Array = whole) -> None:
        image = np.zeros((len(threads), size), np.uint8)
        counts, source = (
            spread(np.minimum(counts, size), len(threads)),
            spread(source, len(threads)),
        )
        for count in np.unique(counts[counts > 0]).tolist():
            rows = np.flatnonzero(counts == count)
            image[rows, :count] = access.load(threads.take(rows), source[rows], Manner(count, size))
        queue(threads, "copy").add(start_write(threads, to, image, Manner(size, size)))

    return Effect(copy)


@rule("nvvm.cp.async.mbarrier.arrive")
def _arrive_after_copies(op: Op) -> Effect:
    def end(barrier: MBarrier, threads: Threads) -> None:
        queue(threads, "copy").wait(threads, -1)
        barrier.arrive(threads, ONE)

    def arrive(threads: Threads, pointer: Array) -> None:
        threads.batch.changes += 1
        for barrier, rows in barriers(threads, pointer):
            barrier.missing += 0 if op.integer("noinc") else len(rows)
            barrier.deferred.append(partial(end, barrier, threads.take(rows)))

    return Effect(arrive)


@dataclass(frozen=True)
class _Transfer:
    """One thread's bulk copy, as 16-byte chunks of workgroup memory and elements of global."""

    thread: Threads
    chunks: Array
    elements: Array
    inside: Array
    element: Numeric
    fill: int = 0

    def load(self, pointer: Array, mask: Array | None) -> None:
        """Starts the copy into workgroup memory, which reports to the barrier at `pointer`.

        A `mask` names the blocks of the cluster that each get the bytes and the report.
        """
        others = np.full(self.elements.shape, self.fill, self.element.dtype)
        values = load_where(self.thread, self.elements, self.inside, others, self.element)
        image = values.view(np.uint8).reshape(-1, CHUNK.size)
        places = [(self.chunks, pointer)]
        if mask is not None:
            ranks = [rank for rank in range(8 * mask.itemsize) if mask[0] >> rank & 1]
            places = [
                (in_block_of_rank(self.chunks, r), in_block_of_rank(pointer, r)) for r in ranks
            ]
        self.thread.batch.changes += 1
        for chunks, report_to in places:
            flight = start_write(self.thread.repeat(len(image)), chunks, image, CHUNK)
            for barrier, _ in barriers(self.thread, report_to):
                barrier.deferred.append(partial(self._end_load, barrier, flight))

    def _end_load(self, barrier: MBarrier, flight: InFlight) -> None:
        flight.finish(np.arange(len(self.chunks)))
        barrier.signal(self.thread, barrier.phase, releases=True)
        barrier.add_bytes(-len(self.chunks) * CHUNK.size)

    def store(self) -> None:
        image, flight = start_read(self.thread.repeat(len(self.chunks)), self.chunks, CHUNK)
        values = image.reshape(1, -1).view(self.element.dtype)
        store_where(self.thread, self.elements, self.inside, values, self.element)
        queue(self.thread, "bulk").add(flight)


def _linear_transfer(thread: Threads, shared: Array, address: Array, size: Array) -> _Transfer:
    element = integer(32)
    elements = address[:, None] + np.arange(0, size[0], element.size, dtype=np.uint64)
    chunks = shared + np.arange(0, size[0], CHUNK.size, dtype=np.uint64)
    return _Transfer(thread, chunks, elements, np.ones(elements.shape, bool), element)


def _box_transfer(thread: Threads, shared: Array, descriptor: Array, *corner: Array) -> _Transfer:
    """`corner` has the innermost coordinate first."""
    tensor = TensorMap.unpack(access.load(thread, descriptor, Manner(ENCODED_BYTES)).tobytes())
    box, element = tensor.type.box, integer(8 * tensor.type.element_bytes)
    start = np.concatenate(corner[::-1]).view(np.int32).astype(int)
    if shared[0] % _BOX_ALIGNMENT or start[-1] * element.size % CHUNK.size:
        action = (
            f"copies a box that does not start at a multiple of {_BOX_ALIGNMENT} bytes "
            f"in workgroup memory and of {CHUNK.size} in the tensor"
        )
        raise Fault(Finding("misaligned", thread.event(0, action)))
    indices = np.indices(box).reshape(len(box), -1).T + start
    inside = ((indices >= 0) & (indices < tensor.shape)).all(axis=1)
    elements = (tensor.address + indices @ tensor.byte_strides).astype(np.uint64)
    row_bytes = box[-1] * element.size
    rows = np.arange(len(indices) // box[-1]) * max(row_bytes, tensor.type.swizzle)
    offsets = (rows[:, None] + np.arange(0, row_bytes, CHUNK.size)).ravel().astype(np.uint64)
    chunks = swizzle(shared + offsets, tensor.type.swizzle or CHUNK.size)
    nan = (1 << element.bits - 1) - 1
    fill = nan if tensor.type.fills_with_nan else 0
    return _Transfer(thread, chunks, elements[None], inside[None], element, fill)


def _require_plain(op: Op, *optional: int) -> None:
    """`optional` numbers the operand groups that must be empty."""
    sizes = op.integers("operandSegmentSizes")
    if op.keyword("mode", "tile") != "tile" or any(sizes[index] for index in optional):
        raise NotImplementedError("a byte mask, a predicate or a mode other than `tile`")


def _issuers(
    threads: Threads, operands: tuple[Array, ...]
) -> Iterator[tuple[Threads, list[Array]]]:
    for row in np.arange(len(threads))[:, None]:
        yield threads.take(row), [spread(operand, len(threads))[row] for operand in operands]


@rule("nvvm.cp.async.bulk.tensor.shared.cluster.global")
def _load_box(op: Op) -> Effect:
    _require_plain(op, 4, 7)
    _, _, rank, _, _, multicasts, *_ = op.integers("operandSegmentSizes")

    def load(threads: Threads, *operands: Array) -> None:
        for thread, values in _issuers(threads, operands):
            mask = values[3 + rank] if multicasts else None
            _box_transfer(thread, *values[: 2 + rank]).load(values[2 + rank], mask)

    return Effect(load)


@rule("nvvm.cp.async.bulk.tensor.global.shared.cta")
def _store_box(op: Op) -> Effect:
    _require_plain(op, 4)
    rank = op.integers("operandSegmentSizes")[2]

    def store(threads: Threads, *operands: Array) -> None:
        for thread, (descriptor, shared, *rest) in _issuers(threads, operands):
            _box_transfer(thread, shared, descriptor, *rest[:rank]).store()

    return Effect(store)


@rule("nvvm.cp.async.bulk.shared.cluster.global")
def _load_bytes(op: Op) -> Effect:
    multicasts = op.integers("operandSegmentSizes")[4]

    def load(threads: Threads, *operands: Array) -> None:
        for thread, (shared, address, barrier, size, *rest) in _issuers(threads, operands):
            _linear_transfer(thread, shared, address, size).load(
                barrier, rest[0] if multicasts else None
            )

    return Effect(load)


@rule("nvvm.cp.async.bulk.global.shared.cta")
def _store_bytes(op: Op) -> Effect:
    _require_plain(op, 4)

    def store(threads: Threads, *operands: Array) -> None:
        for thread, (address, shared, size, *_) in _issuers(threads, operands):
            _linear_transfer(thread, shared, address, size).store()

    return Effect(store)
