"""The ops on whole memrefs that MLIR's passes do not turn into loops."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import inf

from lowerdeck import ir
from lowerdeck.ir import build, memrefs
from lowerdeck.passes.legalization.rules import Replacement, Rule


def nest(counts: Sequence[ir.Value], body: Callable[[list[ir.Value]], None]) -> None:
    def enter(indices: list[ir.Value]) -> None:
        if len(indices) == len(counts):
            body(indices)
        else:
            build.for_(0, counts[len(indices)], 1, lambda index: enter([*indices, index]))

    enter([])


def _sizes(memref: ir.Value) -> list[ir.Value]:
    return [
        build.dim(memref, axis) if memref.type.is_dynamic_dim(axis) else build.constant(size)
        for axis, size in enumerate(memref.type.shape)
    ]


def _copy(op: ir.Operation) -> Replacement:
    """The conversion would call the host's `memrefCopy`, or move single bytes."""
    source, destination = map(memrefs.ranked, op.operands)
    if not all(isinstance(side.type, ir.MemRefType) for side in (source, destination)):
        raise ir.error(op, "a copy in device code needs ranked memrefs; cast them first")
    if source.type.rank != destination.type.rank:
        raise ir.error(op, f"cannot copy a {source.type} to a {destination.type}")

    def copy_element(indices: list[ir.Value]) -> None:
        build.store(build.load(source, indices), destination, indices)

    nest(_sizes(source), copy_element)
    return []


def _dma_start(op: ir.Operation) -> Replacement:
    """Copies at once. A stride applies to the side that is not in workgroup memory."""
    operands = iter(op.operands)

    def place() -> tuple[ir.Value, list[ir.Value]]:
        memref = next(operands)
        return memref, [next(operands) for _ in range(memref.type.rank)]

    source, destination, count, _tag = place(), place(), next(operands), place()
    striding = list(operands)
    is_near = [ir.is_workgroup_memory(memref.type) for memref, _ in (source, destination)]
    if striding and is_near[0] == is_near[1]:
        raise ir.error(op, "a strided DMA needs workgroup memory on one side, and only one")

    def element(side: tuple[ir.Value, list[ir.Value]], number: ir.Value) -> ir.Value:
        memref, corner = side
        if striding and not ir.is_workgroup_memory(memref.type):
            stride, run = striding
            start = build.arith("muli", build.arith("divui", number, run), stride)
            number = build.arith("addi", start, build.arith("remui", number, run))
        moved = [*corner[:-1], *(build.arith("addi", last, number) for last in corner[-1:])]
        return memrefs.strided_view(memref, moved, [], [])

    def copy_element(numbers: list[ir.Value]) -> None:
        build.store(build.load(element(source, *numbers), []), element(destination, *numbers), [])

    nest([count], copy_element)
    return []


def _softmax(op: ir.Operation) -> Replacement:
    if op.results:
        return None
    (source, destination), axis = op.operands, ir.attribute(op, "dimension")
    element = source.type.element_type
    if not isinstance(element, ir.FloatType) or element != destination.type.element_type:
        raise ir.error(op, "linalg.softmax needs floats of one type on both sides")
    working = element if element.width >= 32 else ir.F32Type.get()
    sizes = _sizes(source)
    length = sizes.pop(axis)

    def normalize(outer: list[ir.Value]) -> None:
        def at(index: ir.Value) -> list[ir.Value]:
            return [*outer[:axis], index, *outer[axis:]]

        def read(index: ir.Value) -> ir.Value:
            return build.cast("extf", build.load(source, at(index)), working)

        def fold(kind: str, start: float, term: Callable[[ir.Value], ir.Value]) -> ir.Value:
            def step(index: ir.Value, so_far: ir.Value) -> list[ir.Value]:
                return [build.arith(kind, so_far, term(index))]

            return build.for_(0, length, 1, step, [build.constant(start, working)])[0]

        def weight(index: ir.Value) -> ir.Value:
            return build.value("math.exp", [build.arith("subf", read(index), largest)], working)

        def write(index: ir.Value) -> None:
            share = build.arith("divf", weight(index), total)
            build.store(build.cast("truncf", share, element), destination, at(index))

        largest = fold("maximumf", -inf, read)
        total = fold("addf", 0, weight)
        build.for_(0, length, 1, write)

    nest(sizes, normalize)
    return []


RULES: Mapping[str, Rule] = {
    "linalg.softmax": _softmax,
    "memref.copy": _copy,
    "memref.dma_start": _dma_start,
    "memref.dma_wait": lambda _: [],
    "memref.prefetch": lambda _: [],
}
