"""NVIDIA's matrix instructions of one warp: `mma.sync`, `wmma`, `ldmatrix` and `stmatrix`."""

from __future__ import annotations

import numpy as np

from lowerdeck.simulator import access
from lowerdeck.simulator.access import Manner
from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.fragments import Element, Layout, Product, register_image, whole_subgroups
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, rule
from lowerdeck.simulator.types import Numeric, Type
from lowerdeck.simulator.values import Array, Value, from_bytes, spread

WARP = 32
_MATRIX_ROW = Manner(16, 16)


def tiled(rows: int, columns: int, run: int, count: int, *, down_first: bool = True) -> Layout:
    """Tiles of 8 rows, in each of which four neighbouring lanes hold `run` columns apiece.

    A lane with more than its share of elements, as in `wmma`, holds them again.
    """
    lane, element = np.ogrid[:WARP, :count]
    down, across = rows // 8, columns // (4 * run)
    tile = element // run % (down * across)
    column, row = divmod(tile, down) if down_first else divmod(tile, across)[::-1]
    return Layout(8 * row + lane // 4, (4 * column + lane % 4) * run + element % run)


def _layout(operand: str, shape: list[int], element: Element, count: int) -> Layout:
    """B's layout is that of its transpose."""
    (m, n, k), run = shape, max(32 // element.type.bits, 1)
    if operand == "c":
        return tiled(m, n, 2, count)
    return tiled(m if operand == "a" else n, k, run, count, down_first=operand == "a")


def _accumulator(type_: Type) -> Element:
    if not isinstance(type_, Numeric):
        return _accumulator(type_.fields[0])
    return Element(f"f{type_.bits}" if type_.is_float else "s32")


def _multiply(op: Op, shape: list[int], names: tuple[str, str], counts: list[int]) -> Effect:
    """`counts` gives the number of registers of A and of B."""
    types, result = op.operand_types, op.result_type
    parts = (slice(counts[0]), slice(counts[0], sum(counts)), slice(sum(counts), None))
    elements = (*map(Element, names), _accumulator(types[-1]))
    a, b, c = (
        _layout(operand, shape, element, element.count_in(types[part]))
        for operand, element, part in zip("abc", elements, parts, strict=True)
    )
    product, output = Product(a, b, c), _accumulator(result)
    saturates = op.keyword("intOverflowBehavior") == "satfinite"

    def multiply(threads: Threads, *registers: Array) -> Value:
        operands = (
            element.decode(register_image(registers[part], types[part]))
            for element, part in zip(elements, parts, strict=True)
        )
        image = output.encode(product(threads, *operands), saturates=saturates)
        value: Value = from_bytes(image, result)
        return value

    return Effect(multiply, converges=True)


@rule("nvvm.mma.sync")
def _mma(op: Op) -> Effect:
    shape, inferred = op.extents("shape"), f"f{op.operand().bits}"
    a, b = (op.keyword(f"multiplicand{name}PtxType", inferred) for name in "AB")
    if shape == [8, 8, 4] and a == "f16":
        raise NotImplementedError("the shape m8n8k4 on f16")
    return _multiply(op, shape, (a, b), op.integers("operandSegmentSizes")[:2])


@rule("nvvm.wmma.mma")
def _wmma(op: Op) -> Effect:
    m, n, k = shape = [op.integer(extent) for extent in "mnk"]
    name = op.keyword("eltypeA")
    register_bits = 8 * op.operand_types[0].size
    # Fragments of f16 have eight registers whatever their shape.
    counts = [rows * k * Element(name).type.bits // (WARP * register_bits) for rows in (m, n)]
    return _multiply(op, shape, (name, name), [8, 8] if name == "f16" else counts)


class _Fragment:
    """Where in memory the elements of a `wmma` fragment lie."""

    def __init__(self, op: Op, types: list[Type]) -> None:
        operand, element = op.keyword("frag", "c"), Element(op.keyword("eltype"))
        if element.type.bits < 8:
            raise NotImplementedError("elements of less than a byte")
        self.manner = Manner(element.type.size, element.type.size)
        shape = [op.integer(extent) for extent in "mnk"]
        layout = _layout(operand, shape, element, element.count_in(types))
        self._major, self._minor = layout.rows, layout.columns
        if (op.keyword("layout") == "row") == (operand == "b"):
            self._major, self._minor = self._minor, self._major

    def locate(self, threads: Threads, pointer: Array, stride: Array) -> tuple[Threads, Array]:
        lane = whole_subgroups(threads).lane
        index = self._major[lane] * stride[:, None].view(np.int32) + self._minor[lane]
        addresses = pointer[:, None] + (index * self.manner.size).astype(np.uint64)
        return threads.repeat(index.shape[1]), addresses.ravel()


@rule("nvvm.wmma.load")
def _load_fragment(op: Op) -> Effect:
    fragment = _Fragment(op, [op.result_type])

    def load(threads: Threads, pointer: Array, stride: Array) -> Value:
        image = access.load(*fragment.locate(threads, pointer, stride), fragment.manner)
        value: Value = from_bytes(image.reshape(len(threads), -1), op.result_type)
        return value

    return Effect(load, converges=True)


@rule("nvvm.wmma.store")
def _store_fragment(op: Op) -> Effect:
    types = op.operand_types[1:-1]
    fragment = _Fragment(op, types)

    def store(threads: Threads, pointer: Array, *operands: Array) -> None:
        image = spread(register_image(operands[:-1], types), len(threads))
        owners, addresses = fragment.locate(threads, pointer, operands[-1])
        access.store(owners, addresses, image.reshape(len(owners), -1), fragment.manner)

    return Effect(store, converges=True)


def _matrix_rows(op: Op, count: int) -> Layout:
    """For `count` 8x8 matrices of 16-bit elements, stacked. Lane `i` gives row `i`'s address."""
    if op.extents("shape") != [8, 8]:
        raise NotImplementedError("a shape other than m8n8")
    layout = tiled(8 * count, 8, 2, 2 * count)
    if op.keyword("layout") == "row":
        return layout
    return Layout(layout.rows // 8 * 8 + layout.columns, layout.rows % 8)


def _addressing(threads: Threads, pointer: Array, count: int) -> tuple[Threads, Array]:
    rows = np.flatnonzero(threads.in_subgroup < 8 * count)
    return threads.take(rows), spread(pointer, len(threads))[rows]


@rule("nvvm.ldmatrix")
def _load_matrices(op: Op) -> Effect:
    count = op.integer("num")
    layout = _matrix_rows(op, count)

    def load(threads: Threads, pointer: Array) -> Value:
        warps = whole_subgroups(threads)
        readers, addresses = _addressing(threads, pointer, count)
        rows = spread(access.load(readers, addresses, _MATRIX_ROW), len(readers))
        elements = layout.distribute(warps, np.ascontiguousarray(rows).view(np.uint16))
        value: Value = from_bytes(elements.view(np.uint8), op.result_type)
        return value

    return Effect(load, converges=True)


@rule("nvvm.stmatrix")
def _store_matrices(op: Op) -> Effect:
    types = op.operand_types[1:]
    layout = _matrix_rows(op, len(types))

    def store(threads: Threads, pointer: Array, *registers: Array) -> None:
        elements = register_image(registers, types).view(np.uint16)
        image = layout.assemble(whole_subgroups(threads), elements).reshape(-1, 8).view(np.uint8)
        access.store(*_addressing(threads, pointer, len(types)), image, _MATRIX_ROW)

    return Effect(store, converges=True)
