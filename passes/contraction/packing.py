"""Gives the kernel operands that it can copy in aligned chunks, whatever the caller passes.

An operand that does not qualify is first copied to one that does. Where only its address or its
run-time sizes can tell, the host function decides on each call.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import UNSPECIALIZED
from lowerdeck.analysis.memory_spaces import has_identity_layout
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import (
    Condition,
    Layout,
    all_of,
    has_aligned_rows,
    store_aligned,
    when,
)
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.codegen.kernel import DeviceModule, allocate, free
from lowerdeck.passes.contraction.problem import Operand

_THREADS = 256
_WRITE_RUN = 4


@contextmanager
def in_chunks(
    module: DeviceModule, name: str, operand: Operand, along: int, chunk: int
) -> Iterator[Operand]:
    """`operand` with loop `along` last, in aligned rows that zeros fill up to whole chunks."""
    source = operand.memref
    moved = operand.own_dimension(along)
    assert moved is not None
    order = sorted(range(source.type.rank), key=lambda number: number == moved)
    indices = tuple(operand.indices[number] for number in order)
    qualifies = moved == source.type.rank - 1 and _qualifies(source, chunk)
    if qualifies is True:
        yield operand
    elif qualifies is False:
        packed = _pack(module, name, source, moved, chunk)
        yield Operand(packed, indices)
        free(packed)
    else:
        type_ = _type_of_both(source.type)
        [chosen] = build.if_(
            qualifies,
            lambda: [_cast(source, type_)],
            lambda: [_cast(_pack(module, name, source, moved, chunk), type_)],
            [type_],
        )
        yield Operand(chosen, indices)
        build.if_(qualifies, lambda: None, lambda: free(chosen))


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


def _type_of_both(source: ir.MemRefType) -> ir.MemRefType:
    """A type that an operand and its copy can be cast to."""
    if has_identity_layout(source):
        return source
    unknown = ir.ShapedType.get_dynamic_stride_or_offset()
    layout = ir.StridedLayoutAttr.get(unknown, [unknown] * (source.rank - 1) + [1])
    return ir.MemRefType.get(source.shape, source.element_type, layout)


def _cast(memref: ir.Value, type_: ir.MemRefType) -> ir.Value:
    return memref if memref.type == type_ else build.value("memref.cast", [memref], type_)


def _pack(module: DeviceModule, name: str, source: ir.Value, moved: int, chunk: int) -> ir.Value:
    """A thread gathers one chunk. Threads follow the source's order, so that reads coalesce."""
    chunks = Layout.of(source).sizes
    chunks[moved] = chunks[moved].ceildiv(chunk)
    shape = [*chunks[:moved], *chunks[moved + 1 :], chunks[moved] * chunk]
    packed = allocate(shape, source.type.element_type)
    # Where that order would scatter the writes, a few threads take neighbouring chunks.
    run = 1 if moved == len(chunks) - 1 else _WRITE_RUN
    runs = [size.ceildiv(run) if number == moved else size for number, size in enumerate(chunks)]
    count = product(runs) * run
    grid = [count.ceildiv(_THREADS)]
    schedule = f"one thread for each {chunk} elements"
    with module.kernel(name, grid=grid, block=[_THREADS], schedule=schedule) as kernel:
        kernel.op.attributes[UNSPECIALIZED] = ir.UnitAttr.get()  # It is for what is not aligned.
        number = kernel.block_id() * _THREADS + kernel.thread_id()

        def copy() -> None:
            *indices, within = delinearize(number, [*map(kernel.index, runs), run])
            position = indices.pop(moved) * run + within

            def store() -> None:
                start = position * chunk
                values = _gather(kernel.use(source), indices, moved, start, chunk)
                store_aligned(values, kernel.use(packed), [i.value for i in (*indices, start)])

            when(run == 1 or position.below(kernel.index(chunks[moved])), store)

        build.if_(number.below(kernel.index(count)), copy)
    return packed


def _gather(
    source: ir.Value, others: list[Index], moved: int, start: Index, chunk: int
) -> ir.Value:
    """The chunk along dimension `moved`, with zeros past its end."""
    length = Layout.of(source).sizes[moved]

    def insert(place: ir.Value, vector: ir.Value) -> list[ir.Value]:
        position = start + place
        at = [*others[:moved], position.min(length - 1), *others[moved:]]
        element = build.load(source, [index.raw for index in at])
        operands = [build.select(position.below(length), element, 0), vector, place]
        where = ir.DenseI64ArrayAttr.get([ir.ShapedType.get_dynamic_size()])
        return [build.value("vector.insert", operands, vector.type, static_position=where)]

    zeros = build.constant(0, ir.VectorType.get([chunk], source.type.element_type))
    return build.for_(0, chunk, 1, insert, [zeros])[0]
