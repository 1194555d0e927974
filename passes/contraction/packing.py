"""Gives the kernel operands that it can copy in aligned chunks, whatever the caller passes.

An operand that does not qualify is first copied to one that does. Where only its address or its
run-time sizes can tell, the host decides: for an operand that qualifies, the copy has no elements.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import has_identity_layout
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import (
    Condition,
    Layout,
    all_of,
    has_aligned_rows,
    store_aligned,
)
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.codegen.kernel import DeviceModule, allocate, free
from lowerdeck.passes.contraction.problem import Operand

_THREADS = 256


@contextmanager
def in_chunks(
    module: DeviceModule, name: str, operand: Operand, along: int, chunk: int
) -> Iterator[Operand]:
    """`operand` with loop `along` last, in aligned rows that zeros fill up to whole chunks."""
    source = operand.memref
    moved = operand.own_dimension(along)
    assert moved is not None
    qualifies = moved == source.type.rank - 1 and _qualifies(source, chunk)
    if qualifies is True:
        yield operand
        return

    sizes = Layout.of(source).sizes
    chunks = [size.ceildiv(chunk) if n == moved else size for n, size in enumerate(sizes)]
    order = sorted(range(len(sizes)), key=lambda number: number == moved)
    counts = list(chunks)
    if qualifies is not False:
        counts[0] = Index(build.select(qualifies, 0, counts[0].raw))
    shape = [counts[number] * (chunk if number == moved else 1) for number in order]
    packed = allocate(shape, source.type.element_type)
    _copy(module, name, source, packed, chunks, product(counts), moved, chunk)

    chosen = packed if qualifies is False else _either(qualifies, source, packed)
    yield Operand(chosen, tuple(operand.indices[number] for number in order))
    free(packed)


def _qualifies(memref: ir.Value, chunk: int) -> Condition:
    if memref.type.memory_space is not None:  # It could not stand in for its copy.
        return False
    conditions = [has_aligned_rows(memref, chunk)]
    if not has_identity_layout(memref.type):  # TMA cannot go backwards.
        conditions += [
            build.compare("sge", stride.raw, 0) if stride.static is None else stride.static >= 0
            for stride in Layout.of(memref).strides
        ]
    return all_of(conditions)


def _either(use_source: ir.Value, source: ir.Value, packed: ir.Value) -> ir.Value:
    type_ = packed.type
    if not has_identity_layout(source.type):
        unknown = ir.ShapedType.get_dynamic_stride_or_offset()
        layout = ir.StridedLayoutAttr.get(unknown, [unknown] * (type_.rank - 1) + [1])
        type_ = ir.MemRefType.get(type_.shape, type_.element_type, layout)
    choices = [build.value("memref.cast", [memref], type_) for memref in (source, packed)]
    return build.select(use_source, *choices)


def _copy(
    module: DeviceModule,
    name: str,
    source: ir.Value,
    packed: ir.Value,
    chunks: list[Index],
    count: Index,
    moved: int,
    chunk: int,
) -> None:
    """A thread gathers one chunk. Threads follow the source's order, so that reads coalesce."""
    grid = [count.ceildiv(_THREADS)]
    schedule = f"one thread for each {chunk} elements"
    with module.kernel(name, grid=grid, block=[_THREADS], schedule=schedule) as kernel:
        number = kernel.block_id() * _THREADS + kernel.thread_id()

        def gather() -> None:
            indices = delinearize(number, [kernel.index(size) for size in chunks])
            length = Layout.of(kernel.use(source)).sizes[moved]
            first = indices.pop(moved) * chunk
            elements = []
            for position in (first + shift for shift in range(chunk)):
                at = [*indices[:moved], position.min(length - 1), *indices[moved:]]
                element = build.load(kernel.use(source), [index.raw for index in at])
                elements.append(build.select(position.below(length), element, 0))
            target = [index.value for index in (*indices, first)]
            store_aligned(build.from_elements(elements), kernel.use(packed), target)

        build.if_(number.below(kernel.index(count)), gather)
