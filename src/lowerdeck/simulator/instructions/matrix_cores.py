"""AMD's matrix instructions: MFMA on CDNA, and WMMA on RDNA."""

from __future__ import annotations

import re

import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.fragments import Element, Layout, Product
from lowerdeck.simulator.instructions.small_floats import amd_fp8
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, family
from lowerdeck.simulator.values import Array, from_bytes, spread, to_bytes

_NAME = re.compile(
    r"rocdl\.(?:mfma|wmma)\.([a-z]+\d+)\.(\d+)x\d+x(\d+)\.?([a-z]+\d+)(?:[._]([a-z]+8))?(?:\.1k)?"
)
_ELEMENTS = {"i8": "s8", "i32": "s32", "xf32": "tf32"}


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


@family(_NAME.pattern)
def _multiply(op: Op) -> Effect:
    name = _NAME.fullmatch(op.name)
    assert name
    if any(map(op.integer, ("cbsz", "abid", "blgp"))) or name[0].endswith("4x4x4f64"):
        raise NotImplementedError("broadcasts between blocks, or 4x4 blocks of f64")
    size, depth, types = int(name[2]), int(name[3]), op.operand_types
    output, factors = _element(op, name[1], "C"), (name[4], name[5] or name[4])
    count = 8 * types[0].size // int(re.sub(r"\D", "", factors[0]))
    kept = slice(None)
    if "mfma" in op.name:
        lanes, height = 64, 1 if output.name == "f64" else 4
        blocks = lanes * count // (size * depth)
    else:
        is_gfx11 = count == depth
        lanes, height, blocks = 32, 1 if is_gfx11 else 8, 1
        if is_gfx11 and output.type.bits == 16:  # Each result takes half of a register.
            kept = slice(op.integer("opsel"), None, 2)
    factor = _factor_layout(lanes, size * blocks, depth, count)
    result = _result_layout(lanes, size, blocks * size * size // lanes, height)
    product, saturates = Product(factor, factor, result, blocks), bool(op.integer("clamp"))
    elements = [_element(op, name, operand) for name, operand in zip(factors, "AB", strict=True)]

    def multiply(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        left, right = (
            amd_fp8(threads, e.name) if e.name in ("fp8", "bf8") else e for e in elements
        )
        total = spread(output.decode(to_bytes(c, types[2])), len(threads)).copy()
        total[:, kept] = product(
            threads,
            left.decode(to_bytes(a, types[0])),
            right.decode(to_bytes(b, types[1])),
            total[:, kept],
        )
        value: Array = from_bytes(output.encode(total, saturates=saturates), op.result)
        return value

    return Effect(multiply, converges=True)
