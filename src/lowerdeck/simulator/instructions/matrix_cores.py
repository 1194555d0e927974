"""AMD's matrix instructions: MFMA on CDNA, and WMMA on RDNA."""

from __future__ import annotations

import re

import numpy as np

from lowerdeck import ir
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.fragments import Element, Layout, Product, whole_subgroups
from lowerdeck.simulator.instructions.small_floats import amd_fp8
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, family
from lowerdeck.simulator.types import SMALL_FLOATS
from lowerdeck.simulator.values import Array, from_bytes, spread, to_bytes

_NAME = re.compile(
    r"rocdl\.(?:mfma|wmma)\.([a-z]+\d+)\.(\d+)x\d+x(\d+)\.?([a-z]+\d+)(?:[._]([a-z]+8))?(?:\.1k)?"
)
_ELEMENTS = {"i8": "s8", "i32": "s32", "xf32": "tf32"}
_WAVE = 64
_LANE = np.arange(_WAVE)
_B_SOURCES = (
    _LANE, _LANE % 32, _LANE % 32 + 32, (_LANE + 16) % _WAVE,
    *(_LANE % 16 + first for first in range(0, _WAVE, 16)),
)  # fmt: skip
"""By `blgp`: the lane whose B each lane uses."""
_SCALED_FORMATS = ("e4m3", "e5m2", "e2m3", "e3m2", "e2m1")
_SCALED_RUN = 32
"""A lane has this many elements of a scaled factor, and as many along a row share a scale."""


def _element(op: Op, name: str, operand: str) -> Element:
    if name.startswith("iu"):
        return Element(("s" if op.integer(f"sign{operand}") else "u") + name[2:])
    return Element(_ELEMENTS.get(name, name))


def _factor_layout(lanes: int, rows: int, depth: int, count: int) -> Layout:
    """Lanes run down the rows, then along the sum. gfx11's second half repeats the first."""
    lane, element = np.ogrid[:lanes, :count]
    return Layout(*np.broadcast_arrays(lane % rows, (lane // rows * count + element) % depth))


def _result_layout(lanes: int, columns: int, count: int, height: int) -> Layout:
    """A lane holds runs of `height` neighbouring rows in one column."""
    lane, element = np.ogrid[:lanes, :count]
    run = element // height * (lanes // columns) + lane // columns
    return Layout(*np.broadcast_arrays(run * height + element % height, lane % columns))


def _from_lanes(threads: Threads, value: Array, sources: Array) -> Array:
    if np.array_equal(sources, _LANE):
        return value
    return whole_subgroups(threads).read(value, sources[threads.in_subgroup])


@family(_NAME.pattern)
def _multiply(op: Op) -> Effect:
    name = _NAME.fullmatch(op.name)
    assert name
    size, depth, types = int(name[2]), int(name[3]), op.operand_types
    output, factors = _element(op, name[1], "C"), (name[4], name[5] or name[4])
    count = 8 * types[0].size // int(re.sub(r"\D", "", factors[0]))
    kept = slice(None)
    if "mfma" in op.name:
        lanes, height = _WAVE, 1 if output.name == "f64" else 4
        blocks = lanes * count // (size * depth)
    else:
        is_gfx11 = count == depth
        lanes, height, blocks = 32, 1 if is_gfx11 else 8, 1
        if is_gfx11 and output.type.bits == 16:  # Each result takes half of a register.
            kept = slice(op.integer("opsel"), None, 2)
    factor = _factor_layout(lanes, size * blocks, depth, count)
    result = _result_layout(lanes, size, blocks * size * size // lanes, height)

    signs, a_sources, b_sources = [1, 1, 1], _LANE, _LANE
    if output.name == "f64":  # It has no broadcasts, and the bits of `blgp` negate A, B and C.
        signs = [-1 if op.integer("blgp") >> bit & 1 else 1 for bit in range(3)]
        if blocks > 1:
            lane = _LANE[:, None]
            result = Layout(lane % 16 // size * size + lane // 16, lane % size)
    else:  # Block `abid` of each 2^`cbsz` lends its A to the others.
        lent = (min(1 << op.integer("cbsz"), blocks) - 1) * size
        a_sources = _LANE & ~lent | op.integer("abid") * size & lent
        b_sources = _B_SOURCES[op.integer("blgp")]
    product, saturates = Product(factor, factor, result, blocks), bool(op.integer("clamp"))
    elements = [_element(op, name, operand) for name, operand in zip(factors, "AB", strict=True)]

    def multiply(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        left, right = (
            amd_fp8(threads, e.name) if e.name in ("fp8", "bf8") else e for e in elements
        )
        total = spread(output.decode(to_bytes(c, types[2])), len(threads)).copy()
        total[:, kept] = product(
            threads,
            signs[0] * left.decode(to_bytes(_from_lanes(threads, a, a_sources), types[0])),
            signs[1] * right.decode(to_bytes(_from_lanes(threads, b, b_sources), types[1])),
            signs[2] * total[:, kept],
        )
        value: Array = from_bytes(output.encode(total, saturates=saturates), op.result)
        return value

    return Effect(multiply, converges=True)


def _scaled_layout(rows: int, element: Element) -> Layout:
    """Elements of 8 bits come in two runs of 16, one in each half of the sum."""
    depth = _WAVE * _SCALED_RUN // rows
    if element.type.bits < 8:
        return _factor_layout(_WAVE, rows, depth, _SCALED_RUN)
    half = _factor_layout(_WAVE, rows, depth // 2, _SCALED_RUN // 2)
    return Layout(np.tile(half.rows, 2), np.hstack([half.columns, half.columns + depth // 2]))


def _is_constant_zero(value: ir.Value) -> bool:
    op = ir.defining_op(value)
    return op is not None and op.name == "llvm.mlir.constant" and ir.attribute(op, "value") == 0


@family(r"rocdl\.mfma\.scale\.f32\.\w+\.f8f6f4")
def _multiply_scaled(op: Op) -> Effect:
    """`cbsz` and `blgp` name the factors' formats, and each `opsel` a byte of its scale."""
    size, output = 16 if "16x16" in op.name else 32, Element("f32")
    elements = [Element(_SCALED_FORMATS[op.integer(name)]) for name in ("cbsz", "blgp")]
    layouts = [_scaled_layout(size, element) for element in elements]
    product = Product(layouts[0], layouts[1], _result_layout(_WAVE, size, size * size // _WAVE, 4))
    # LLVM takes two constant zeros to mean the instruction that has no scales.
    is_scaled = not all(map(_is_constant_zero, list(op.operation.operands)[3:]))

    def factor(threads: Threads, side: int, registers: Array, scale: Array) -> Array:
        values = elements[side].decode(to_bytes(registers, op.operand_types[side]))[:, :_SCALED_RUN]
        if not is_scaled:
            return values
        byte = (scale >> 8 * op.integer("opsel" + "AB"[side])).astype(np.uint8)
        waves, layout = whole_subgroups(threads), layouts[side]
        scales = waves.table(byte.view(SMALL_FLOATS["f8E8M0FNU"]).astype(float))
        scaled: Array = values * waves.rows(
            scales[:, layout.rows + layout.columns // _SCALED_RUN * size]
        )
        return scaled

    def multiply(threads: Threads, a: Array, b: Array, c: Array, *scales: Array) -> Array:
        left, right = factor(threads, 0, a, scales[0]), factor(threads, 1, b, scales[1])
        total = product(threads, left, right, c.astype(float))
        value: Array = from_bytes(output.encode(total), op.result)
        return value

    return Effect(multiply, converges=True)
