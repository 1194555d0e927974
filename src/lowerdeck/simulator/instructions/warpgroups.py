"""Hopper's `wgmma`, which reads both factors from workgroup memory through descriptors.

Each of a warpgroup's four warps computes its own 16 rows, and its first lane answers for the reads.
"""

from __future__ import annotations

import re

import numpy as np

from lowerdeck.simulator.asynchrony import commit_group, queue, start_read, wait_group
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.fragments import Element, register_image, whole_subgroups
from lowerdeck.simulator.instructions.async_copies import CHUNK, swizzle
from lowerdeck.simulator.instructions.barriers import synchronize_subgroups
from lowerdeck.simulator.instructions.tensor_cores import WARP, tiled
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, family, rule
from lowerdeck.simulator.types import Numeric
from lowerdeck.simulator.values import Array, Value, from_bytes, spread

_OPCODE = re.compile(
    r"asm wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k\d+(?:\.satfinite)?\.(\w+)\.(\w+)\.(\w+).*"
)
_WARPS = 4
_ROWS = 16
_SWIZZLE_WIDTHS = np.array([CHUNK.size, 128, 64, 32])
_DEFAULT_MODIFIERS = (1, 1, 0, 0)
"""The scales of A and B, and whether each is transposed. Only some element types have them."""

define("nvvm.wgmma.fence.aligned", lambda: None)
define("nvvm.wgmma.commit.group.sync.aligned", commit_group("wgmma"))


@rule("nvvm.wgmma.wait.group.sync.aligned")
def _wait(op: Op) -> Effect:
    finish = wait_group("wgmma", "group")(op).run

    def wait(threads: Threads) -> None:
        finish(threads)
        synchronize_subgroups(threads)

    return Effect(wait, converges=True)


def _chunk_addresses(descriptors: Array, first: Array, count: int, *, transposed: bool) -> Array:
    """For each warp, the chunks of `count` rows from `first` on, in the order of memory's lines."""
    fields = descriptors[:, None, None]
    start, leading, stride = ((fields >> shift & 0x3FFF).astype(int) << 4 for shift in (0, 16, 32))
    width = _SWIZZLE_WIDTHS[fields >> 62]
    is_plain = width == CHUNK.size
    if transposed:
        k, byte = np.ogrid[:16, : 2 * count : CHUNK.size]
        byte = byte + 2 * first[:, None, None]
        across, down = np.where(is_plain, stride, leading), np.where(is_plain, leading, stride)
        offsets = byte // width * across + byte % width + k // 8 * down + k % 8 * width
    else:
        row, half = np.ogrid[:count, :2]
        row = row + first[:, None, None]
        offsets = (
            row // 8 * stride + row % 8 * width + half * np.where(is_plain, leading, CHUNK.size)
        )
    return swizzle(start + offsets, width).astype(np.uint64)


def _read_factor(
    leaders: Threads, addresses: Array, element: Element, *, transposed: bool
) -> Array:
    """A matrix for each warp, whose columns are summed over."""
    image, flight = start_read(leaders.repeat(addresses[0].size), addresses.ravel(), CHUNK)
    queue(leaders, "wgmma").add(flight)
    lines = element.decode(image).reshape(*addresses.shape[:2], -1)
    return lines.mT if transposed else lines


@family(_OPCODE.pattern)
def _multiply(op: Op) -> Effect:
    opcode, result = _OPCODE.fullmatch(op.name), op.result_type
    assert opcode
    n, (output, left, right) = int(opcode[1]), map(Element, opcode.groups()[1:])
    if isinstance(result, Numeric) or op.operand(len(result.fields)).bits != 64:
        raise NotImplementedError("A in registers")
    types, saturates = result.fields, "satfinite" in op.name
    layout = tiled(_ROWS, n, 2, n // 2)

    def multiply(threads: Threads, *operands: Array) -> Value:
        warps = whole_subgroups(threads)
        leaders = threads.take(warps.first_rows)
        a_descriptor, b_descriptor, accumulates, *given = operands[len(types) :]
        modifiers = [int(value.view(np.int32)[0]) for value in given]
        a_scale, b_scale, *transposes = *modifiers, *_DEFAULT_MODIFIERS[len(given) :]

        def read(descriptor: Array, first: Array, count: int, element: Element, flag: int) -> Array:
            descriptors = spread(descriptor, len(threads))[warps.first_rows]
            addresses = _chunk_addresses(descriptors, first, count, transposed=bool(flag))
            return _read_factor(leaders, addresses, element, transposed=bool(flag))

        first_rows = leaders.in_block // WARP % _WARPS * _ROWS
        a = read(a_descriptor, first_rows, _ROWS, left, transposes[0])
        b = read(b_descriptor, np.zeros_like(first_rows), n, right, transposes[1])
        before = output.decode(register_image(operands[: len(types)], types))
        total = layout.distribute(warps, a_scale * b_scale * a @ b.mT)
        total += np.where(accumulates[:, None] != 0, before, 0)
        value: Value = from_bytes(output.encode(total, saturates=saturates), result)
        return value

    return Effect(multiply, converges=True)
