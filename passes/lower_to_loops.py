"""Brings every kind of loop in device code to `scf`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization.rules import Replacement, apply_rules, device_code

_AFFINE = frozenset({
    "affine.for", "affine.parallel", "affine.if", "affine.load", "affine.store",
    "affine.vector_load", "affine.vector_store", "affine.prefetch",
})  # fmt: skip

# For each kind of mapping, the ops that give a worker's number and how many there are.
_WORKERS = {"#gpu.thread": ("thread_id", "block_dim"), "#gpu.block": ("block_id", "grid_dim")}


@dataclass(frozen=True)
class LowerToLoops(Pass):
    """Lowers linalg on memrefs, affine loops, `memref.copy` and `scf.forall` in kernels to `scf`.

    The thread that meets such an op does all its work, but for an `scf.forall` that is mapped to
    threads or blocks: they share its iterations, and threads then meet at a barrier.
    """

    name = "lower-to-loops"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            names = ir.op_names(code)
            if any(name.startswith("linalg.") for name in names):
                ir.run_native(code, "convert-linalg-to-loops")
            if names & _AFFINE:
                ir.run_native(code, "lower-affine")
            if names & _RULES.keys() or "affine.prefetch" in names:
                apply_rules(code, _RULES)


def _nest(counts: Sequence[ir.Value], body: Callable[[list[ir.Value]], None]) -> None:
    def enter(indices: list[ir.Value]) -> None:
        if len(indices) == len(counts):
            body(indices)
        else:
            build.for_(0, counts[len(indices)], 1, lambda index: enter([*indices, index]))

    enter([])


def _copy(op: ir.Operation) -> Replacement:
    """The conversion would call the host's `memrefCopy`, or move single bytes."""
    source, destination = op.operands
    if not all(isinstance(side.type, ir.MemRefType) for side in op.operands):
        return None

    def copy_element(indices: list[ir.Value]) -> None:
        build.store(build.load(source, indices), destination, indices)

    sizes = [
        build.dim(source, axis) if source.type.is_dynamic_dim(axis) else build.constant(size)
        for axis, size in enumerate(source.type.shape)
    ]
    _nest(sizes, copy_element)
    return []


def _forall(op: ir.Operation) -> Replacement:
    if op.results:
        return None
    dynamic = iter(op.operands)
    starts, stops, steps = (
        [
            next(dynamic) if ir.ShapedType.is_dynamic_size(bound) else build.constant(bound)
            for bound in ir.attribute(op, name)
        ]
        for name in ("staticLowerBound", "staticUpperBound", "staticStep")
    )
    counts = [
        build.arith("ceildivsi", build.arith("maxsi", build.arith("subi", stop, start), 0), step)
        for start, stop, step in zip(starts, stops, steps, strict=True)
    ]

    def iteration(numbers: list[ir.Value]) -> None:
        for counter, number, start, step in zip(
            ir.body(op).arguments, numbers, starts, steps, strict=True
        ):
            offset = build.arith("muli", number, step)
            counter.replace_all_uses_with(build.arith("addi", start, offset))
        for inner in ir.ops_in(ir.body(op))[:-1]:
            ir.InsertionPoint.current.block.append(inner)

    if mapping := [str(item) for item in ir.attribute(op, "mapping", [])]:
        _share(op, mapping, counts, iteration)
    else:
        _nest(counts, iteration)
    return []


def _share(
    op: ir.Operation,
    mapping: list[str],
    counts: list[ir.Value],
    iteration: Callable[[list[ir.Value]], None],
) -> None:
    """Deals out the iterations in turn, so that any launch shape covers them all."""
    kind = mapping[0].partition("<")[0]
    if kind not in _WORKERS or len(mapping) != len(counts):
        raise ir.error(op, "scf.forall can be mapped to threads or to blocks, and nothing else")
    number_op, count_op = _WORKERS[kind]
    worker, workers = build.constant(0), build.constant(1)
    for name in "xyz":
        worker = build.arith(
            "addi", worker, build.arith("muli", build.gpu_index(number_op, name), workers)
        )
        workers = build.arith("muli", workers, build.gpu_index(count_op, name))

    def numbered(number: ir.Value) -> None:
        numbers = list(counts)
        for axis in sorted(range(len(counts)), key=mapping.__getitem__):  # x varies fastest.
            numbers[axis] = build.arith("remui", number, counts[axis])
            number = build.arith("divui", number, counts[axis])
        iteration(numbers)

    build.for_(worker, reduce(lambda a, b: build.arith("muli", a, b), counts), workers, numbered)
    if number_op == "thread_id":
        build.barrier()


_RULES = {"memref.copy": _copy, "scf.forall": _forall, "memref.prefetch": lambda _: []}
