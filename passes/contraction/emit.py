"""Builds a contraction's kernels and their launches."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import UNSPECIALIZED
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import Layout
from lowerdeck.passes.codegen.index import Index, delinearize, product
from lowerdeck.passes.codegen.kernel import DeviceModule, allocate, free
from lowerdeck.passes.contraction.copies.base import CopyEngine, Feed
from lowerdeck.passes.contraction.epilogue import TileWriter, compute_outputs, store_outputs
from lowerdeck.passes.contraction.packing import in_chunks
from lowerdeck.passes.contraction.problem import Contraction, Operand
from lowerdeck.passes.contraction.tiling import Tiling, subscripts
from lowerdeck.passes.hopper.asynchronous import SWIZZLE_ALIGNMENT
from lowerdeck.targets import Target

_ADDING_THREADS = 256


def emit_contraction(
    problem: Contraction, engines: Sequence[CopyEngine], target: Target, module: DeviceModule
) -> None:
    """At the current insertion point in host code. `choose_schedule` gave `engines`."""
    matrices = engines[0].instruction.product
    with problem.location, ExitStack() as copies:
        operands = [
            copies.enter_context(
                in_chunks(module, f"{problem.name}_pack", side.operand, side.along, matrices.chunk)
            )
            for side in (matrices.lhs, matrices.rhs)
        ]

        def compute_with_first_that_fills_the_chip(engine: CopyEngine, *finer: CopyEngine) -> None:
            suffix = "" if engine is engines[0] else f"_{engine.instruction.product.scale}"
            named = replace(problem, name=problem.name + suffix)
            if not finer:
                _compute(module, named, operands, engine)
                return
            build.if_(
                Index(target.units // 2).below(_count_tiles(engine)),
                lambda: _compute(module, named, operands, engine),
                lambda: compute_with_first_that_fills_the_chip(*finer),
            )

        compute_with_first_that_fills_the_chip(*engines)


def _count_tiles(engine: CopyEngine) -> Index:
    matrices, schedule = engine.instruction.product, engine.instruction.schedule
    return Tiling(matrices, schedule, list(map(Index, matrices.problem.sizes))).count


def _compute(
    module: DeviceModule, problem: Contraction, operands: Sequence[Operand], engine: CopyEngine
) -> None:
    splits = engine.instruction.schedule.splits
    if splits == 1:
        _multiply(module, problem, operands, engine)
        return
    output = problem.outputs[0]
    buffer = allocate([splits, *Layout.of(output.memref).sizes], problem.accumulator)
    parts = Operand(buffer, ({len(problem.sizes): 1}, *output.indices))
    unfinished = replace(
        problem, outputs=(parts,), epilogue=lambda _, __, total: [total], epilogue_reads=()
    )
    _multiply(module, unfinished, operands, engine)
    _add_parts(module, problem, parts, splits)
    free(buffer)


def _multiply(
    module: DeviceModule, problem: Contraction, operands: Sequence[Operand], engine: CopyEngine
) -> None:
    instruction = engine.instruction
    matrices, schedule, layouts = instruction.product, instruction.schedule, instruction.layouts
    sides = matrices.lhs, matrices.rhs
    sources = list(map(engine.source, sides, operands, layouts))
    with module.kernel(
        problem.name,
        grid=[engine.blocks(_count_tiles(engine))],
        block=[engine.threads],
        schedule=str(schedule),
        cluster=schedule.cluster,
    ) as kernel:
        kernel.op.attributes[UNSPECIALIZED] = ir.UnitAttr.get()
        tiling = Tiling(matrices, schedule, list(map(kernel.index, problem.sizes)))
        rings = [
            kernel.shared([schedule.stages * layout.size], problem.element, SWIZZLE_ALIGNMENT)
            for layout in layouts
        ]
        axes = tiling.rows, tiling.columns
        feeds = list(map(Feed, sides, operands, map(kernel.use, sources), axes, layouts, rings))
        engine.run(kernel, tiling, feeds, TileWriter(kernel, problem, engine, tiling).write)


def _add_parts(module: DeviceModule, problem: Contraction, parts: Operand, splits: int) -> None:
    """Adds the parts of each sum in a fixed order, so that every run gives the same bits."""
    split_loop, *loops = parts.loops
    count = product(problem.sizes[loop] for loop in loops)
    add = "addf" if isinstance(problem.accumulator, ir.FloatType) else "addi"
    with module.kernel(
        f"{problem.name}_add",
        grid=[count.ceildiv(_ADDING_THREADS)],
        block=[_ADDING_THREADS],
        schedule="one thread for each sum",
    ) as kernel:
        number = kernel.block_id() * _ADDING_THREADS + kernel.thread_id()

        def finish() -> None:
            indices = delinearize(number, [kernel.index(problem.sizes[loop]) for loop in loops])
            point = dict(zip(loops, indices, strict=True))

            def add_part(split: ir.Value, total: ir.Value) -> list[ir.Value]:
                at = subscripts(parts, point | {split_loop: Index(split)})
                return [build.arith(add, total, build.load(kernel.use(parts.memref), at))]

            [total] = build.for_(0, splits, 1, add_part, [build.constant(0, problem.accumulator)])
            store_outputs(kernel, problem, point, compute_outputs(kernel, problem, point, total))

        build.if_(number.below(kernel.index(count)), finish)
