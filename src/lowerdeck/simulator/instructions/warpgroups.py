"""Hopper's `wgmma`, which reads B, and A unless it is in registers, through descriptors.

Each of a warpgroup's four warps computes its own 16 rows, and its first lane answers for the reads.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from lowerdeck.simulator.asynchrony import commit_group, queue, start_read, wait_group
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.fragments import Element, whole_subgroups
from lowerdeck.simulator.instructions.async_copies import CHUNK, swizzle
from lowerdeck.simulator.instructions.barriers import synchronize_subgroups
from lowerdeck.simulator.instructions.tensor_cores import WARP, tiled
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, family, rule
from lowerdeck.simulator.values import Array, Value, columns, from_bytes, spread

_OPCODE = re.compile(
    r"asm wgmma\.mma_async\.sync\.aligned\.m64n(\d+)k\d+(?:\.satfinite)?\.(\w+)\.(\w+)\.(\w+).*"
)
_WARPS = 4
_ROWS = 16
_SWIZZLE_WIDTHS = np.array([CHUNK.size, 128, 64, 32])
_OPERAND = re.compile(r"\{[^}]*\}|[^,\s]+")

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


def _assembly_operands(op: Op) -> list[Callable[[Sequence[Array]], list[Array]]]:
    """For each operand of the instruction's text, what picks its registers from the op's."""
    text, constraints = op.string("asm_string"), op.string("constraints").split(",")
    outputs = sum(constraint.startswith("=") for constraint in constraints)
    inputs = {f"${outputs + index}": index for index in range(len(op.operand_types))}
    inputs |= {f"${tie}": index for index, tie in enumerate(constraints[outputs:]) if tie.isdigit()}
    predicates = dict(re.findall(r"setp\.ne\.\w+\s+(\w+),\s*(\$?\d+),\s*0", text))

    def picker(operand: str) -> Callable[[Sequence[Array]], list[Array]]:
        words = [predicates.get(word, word) for word in re.findall(r"[-$\w]+", operand)]
        if words[0].removeprefix("-").isdigit():
            return lambda _: [np.array([int(words[0])], np.int32)]
        if not all(word in inputs for word in words):
            raise NotImplementedError(f"the operand {operand}")
        return lambda operands: [operands[inputs[word]] for word in words]

    listed = text.partition(op.name.removeprefix("asm "))[2].partition(";")[0]
    return list(map(picker, _OPERAND.findall(listed)))


def _bytes_of(registers: Sequence[Array]) -> Array:
    return columns([np.ascontiguousarray(r).reshape(len(r), -1).view(np.uint8) for r in registers])


@family(_OPCODE.pattern)
def _multiply(op: Op) -> Effect:
    opcode, result = _OPCODE.fullmatch(op.name), op.result_type
    assert opcode
    n, (output, left, right) = int(opcode[1]), map(Element, opcode.groups()[1:])
    pickers, saturates = _assembly_operands(op), "satfinite" in op.name
    layout, run = tiled(_ROWS, n, 2, n // 2), 32 // left.type.bits
    a_layout = tiled(_ROWS, 8 * run, run, 4 * run)

    def multiply(threads: Threads, *operands: Array) -> Value:
        warps = whole_subgroups(threads)
        leaders = threads.take(warps.first_rows)
        c, a_source, [b_source], [accumulates], *given = (pick(operands) for pick in pickers)
        # Only some element types have scales and transposes, and A in registers has no transpose.
        modifiers = [int(value.view(np.int32)[0]) for [value] in given]
        sign, transposes = math.prod(modifiers[:2]), modifiers[2:] or [0]

        def read(descriptor: Array, first: Array, count: int, element: Element, flag: int) -> Array:
            descriptors = spread(descriptor, len(threads))[warps.first_rows]
            addresses = _chunk_addresses(descriptors, first, count, transposed=bool(flag))
            return _read_factor(leaders, addresses, element, transposed=bool(flag))

        first_rows = leaders.in_block // WARP % _WARPS * _ROWS
        if len(a_source) == 1:
            a = read(a_source[0], first_rows, _ROWS, left, transposes[0])
        else:
            a = a_layout.assemble(warps, left.decode(_bytes_of(a_source)))
        b = read(b_source, np.zeros_like(first_rows), n, right, transposes[-1])
        total = layout.distribute(warps, sign * a @ b.mT)
        total += np.where(accumulates[:, None] != 0, output.decode(_bytes_of(c)), 0)
        value: Value = from_bytes(output.encode(total, saturates=saturates), result)
        return value

    return Effect(multiply, converges=True)
