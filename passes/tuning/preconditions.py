"""What a specialised entry asks of a launch: only what it can make use of."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import lcm
from typing import cast

from lowerdeck import ir
from lowerdeck.analysis.attributions import parameters
from lowerdeck.analysis.indexing.accesses import MEMREF_OPERAND, Access
from lowerdeck.analysis.indexing.forms import Monomial
from lowerdeck.analysis.indexing.integers import RULES, is_integer
from lowerdeck.analysis.indexing.ordering import Ordering
from lowerdeck.analysis.indexing.shortfalls import close_step, shortfalls
from lowerdeck.analysis.indexing.values import axis_of
from lowerdeck.ir import memrefs
from lowerdeck.passes.merging.survey import Survey
from lowerdeck.passes.tuning.loops import is_strided
from lowerdeck.runtime.spec import Dim3, Precondition, Quantity

NARROW = 1 << 31
_MAX_EXTENT = NARROW - (1 << 24)
"""Leaves room for merging to round the grid up, and for the halo of a stencil."""
_UNROLLED = 4
"""Iterations that unrolling can be relied on to put side by side."""
_LONG_GRID_LOOP = 1 << 18
_MOVERS = {"thread_id": "thread", "block_id": "thread", "iteration": "loop"}


def narrow(kernel: ir.Operation) -> Iterator[Precondition]:
    """Sizes, ids and the scalars that take part in indexing all fit 31 bits."""
    for position, argument in enumerate(parameters(kernel)):
        type_ = argument.type
        if isinstance(type_, ir.MemRefType) and _is_dynamic(type_):
            yield Precondition("largest", "below", NARROW, position)
        elif is_integer(type_) and ir.bit_width(type_) >= 32 and _is_a_size(argument):
            yield Precondition("value", "below", NARROW, position)
    for axis in range(3):
        yield Precondition("extent", "at_most", _MAX_EXTENT, axis=axis)


def _is_dynamic(type_: ir.MemRefType) -> bool:
    return not type_.has_static_shape or "?" in str(type_.layout)


def _is_a_size(scalar: ir.Value) -> bool:
    """Whether it reaches an index, a loop bound or a divisor. A seed or an addend does not."""
    seen, pending = {scalar}, [scalar]
    while pending:
        for use in pending.pop().uses:
            op, position = use.owner.operation, use.operand_number
            if op.name in MEMREF_OPERAND and position > MEMREF_OPERAND[op.name]:
                return True
            if op.name == "memref.subview" or (op.name == "scf.for" and position < 3):
                return True
            scrambles = op.name in ("arith.cmpi", "arith.xori", "arith.andi")
            if op.name in RULES and not scrambles and op.result not in seen:
                seen.add(op.result)
                pending.append(op.result)
    return False


def not_empty(survey: Survey) -> Iterator[Precondition]:
    """The arrays that are only read have an element, which inactive lanes may load."""
    ordering = Ordering(survey.analysis)
    for argument, position in survey.analysis.launch.parameters.items():
        if isinstance(argument.type, ir.MemRefType) and ordering.is_constant(argument):
            dynamic = filter(argument.type.is_dynamic_dim, range(argument.type.rank))
            yield from (Precondition("size", "at_least", 1, position, axis) for axis in dynamic)


def dense_rows(kernel: ir.Operation) -> Iterator[Precondition]:
    """Where a type leaves the last stride open, it is 1, as in most arrays."""
    for position, argument in enumerate(parameters(kernel)):
        type_ = argument.type
        if isinstance(type_, ir.MemRefType) and type_.rank and memrefs.is_strided(type_):
            strides, _ = type_.get_strides_and_offset()
            if strides[-1] == ir.ShapedType.get_dynamic_stride_or_offset():
                yield Precondition("stride", "equals", 1, position, type_.rank - 1)


def exact_block(block: Iterable[int]) -> Iterator[Precondition]:
    return (Precondition("block", "equals", size, axis=axis) for axis, size in enumerate(block))


def long_loops(survey: Survey, *, merged: bool) -> list[Precondition]:
    """The loops that threads share out are long enough to make up for a longer kernel.

    Merged threads gain from short rows too, and a block reduction from its known block.
    """
    wanted = []
    loops = [loop for loop in survey.loops if survey.analysis.trip_count(loop).known is None]
    for loop in loops:
        start, stop, step = survey.analysis.loop_bounds(loop)
        by_threads = any(atom.kind in ("thread_id", "remainder") for atom in start.atoms())
        if not (by_threads and is_strided(loop, survey.analysis)) or len(stop.terms) != 1:
            continue
        atom, *others = stop.atoms()
        if others or atom.kind not in ("size", "value"):
            continue
        quantity = cast(Quantity, atom.kind)
        if any(part.kind == "grid" for part in step.atoms()):
            wanted.append(Precondition(quantity, "pays_from", _LONG_GRID_LOOP, *atom.subject))
        elif not merged and not step.terms and "gpu.all_reduce" not in survey.names:
            wanted.append(Precondition(quantity, "pays_from", _UNROLLED * step.low, *atom.subject))
    return wanted if len(wanted) == len(loops) else []


def usual_block(kernel: ir.Operation) -> Precondition:
    """For an unknown block: rows of 32 threads, or of 16 if the kernel may have several."""
    has_rows = any(axis_of(op) > 0 for op in ir.find(kernel, "gpu.thread_id", "gpu.global_id"))
    return Precondition("block", "multiple_of", 16 if has_rows else 32)


def disjoint(kernel: ir.Operation) -> list[Precondition]:
    """No array that is written overlaps another. Empty where the launcher cannot tell."""
    arguments = parameters(kernel)
    scalars = ir.IntegerType | ir.IndexType | ir.FloatType | ir.VectorType
    arrays = [i for i, item in enumerate(arguments) if isinstance(item.type, ir.MemRefType)]
    is_plain = all(
        isinstance(ir.element_type(item.type), scalars)
        and not isinstance(item.type, ir.UnrankedMemRefType)
        for item in arguments
    )
    if not is_plain:
        return []
    return [Precondition("overlaps", "equals", 0, position) for position in arrays]


def aligned(
    survey: Survey, threads: Callable[[Access], Dim3], widest: int, *, clamps: bool = False
) -> list[Precondition]:
    """What it takes to widen the global accesses, once one thread makes those of several.

    Code that `clamps` its loads keeps them wide only if the array ends with a whole one.
    """
    places = {(a.address.symbolic_part, a.address.constant) for a in survey.global_accesses}
    neighbours = Counter(symbolic_part for symbolic_part, _ in places)
    wanted: list[Precondition] = []
    for access in survey.global_accesses:
        if not access.is_atomic:
            alike = neighbours[access.address.symbolic_part]
            width, needs = _to_widen(access, threads(access), alike, widest)
            wanted += [*needs, *(_whole_runs(access, width) if clamps and access.is_load else ())]
    return strongest(wanted)


def _whole_runs(access: Access, width: int) -> Iterator[Precondition]:
    for size in access.analysis.layout(access.memref).sizes[-1:]:
        found = shortfalls(size, width // access.element_bytes)
        yield from filter(None, (shortfall.precondition for shortfall in found))


def _to_widen(
    access: Access, threads: Dim3, alike: int, widest: int
) -> tuple[int, list[Precondition]]:
    """The bytes that `access` can be widened to, and what that takes."""
    spans = _spans(access, threads)
    run = max([access.bytes * alike, *spans.values()])
    width = min(1 << run.bit_length() - 1, widest)

    def is_excused(monomial: Monomial) -> bool:
        """Merging and unrolling will multiply these terms."""
        atom, *others = monomial
        return not others and (_MOVERS.get(atom.kind), atom.subject[1]) in spans

    while width > access.element_bytes:
        needs = [found.precondition for found in shortfalls(access.address, width, is_excused)]
        if None not in needs:
            return width, [need for need in needs if need is not None]
        width //= 2
    return access.element_bytes, []


def _spans(access: Access, threads: Dim3) -> dict[tuple[str, int], int]:
    """The bytes that `access` and its new neighbours will span, along each axis and its loop."""
    steps = [(("thread", a), close_step(access, "thread_id", a), threads[a]) for a in range(3)]
    if (loop := ir.ancestor(access.op, "scf.for")) is not None:
        step = close_step(access, "iteration", 0, ir.body(loop).arguments[0])
        steps.append((("loop", 0), step, min(access.analysis.trip_count(loop).high, _UNROLLED)))
    return {key: step * count for key, step, count in steps if step and count > 1}


def strongest(conditions: Iterable[Precondition]) -> list[Precondition]:
    """`conditions`, with all the divisors of one quantity combined."""
    merged: dict[Precondition, int] = {}
    for condition in conditions:
        key = replace(condition, bound=0) if condition.relation == "multiple_of" else condition
        merged[key] = lcm(merged.get(key, condition.bound), condition.bound)
    return [replace(key, bound=bound) for key, bound in merged.items()]
