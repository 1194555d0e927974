"""The kernels in which threads do not cooperate: elementwise and serial."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.linalg.evaluator import Evaluator
from lowerdeck.passes.linalg.expr import Loop
from lowerdeck.passes.linalg.nest import Nest
from lowerdeck.passes.linalg.schedules import Elementwise, Serial
from lowerdeck.passes.linalg.site import Site, Space, if_below, is_multiple


def emit_elementwise(nest: Nest, schedule: Elementwise, site: Site) -> None:
    threads, width = schedule.threads, schedule.vector
    along = nest.parallel[-1] if nest.parallel else None
    has_tail = len(nest.parallel) == 1 and width > 1 and not is_multiple(nest.loops[0].size, width)
    per_block = threads * schedule.unroll
    blocks = Space(nest.parallel, width).size.ceildiv(per_block).max(int(has_tail))

    with site.kernel(schedule, blocks) as kernel:
        space = Space(nest.parallel, width, kernel)
        ragged = has_tail or not is_multiple(space.size, per_block)
        first = kernel.block_id() * per_block + kernel.thread_id()

        def vectors() -> None:
            # Every load comes before any store, so that all are in flight together. A step
            # past the end repeats the thread's first, and stores nothing.
            steps = [first + threads * number for number in range(schedule.unroll)]
            evaluators = []
            for step in steps:
                if ragged and step is not steps[0]:
                    step = Index(build.select(step.below(space.size), step.value, first.value))
                evaluators.append(Evaluator(kernel, space.position(step), along, width))
                evaluators[-1].hoist(nest.values)
            for step, evaluator in zip(steps, evaluators, strict=True):
                guarded = ragged and step is not steps[0]
                if_below(step, space.size, guarded, partial(run_step, nest, evaluator))

        if_below(first, space.size, ragged, vectors)
        if has_tail:
            _emit_tail(nest, schedule, kernel, space.size * width)


def emit_serial(nest: Nest, schedule: Serial, site: Site) -> None:
    blocks = Space(nest.parallel).size.ceildiv(schedule.threads)
    with site.kernel(schedule, blocks) as kernel:
        space = Space(nest.parallel, kernel=kernel)
        step = kernel.block_id() * schedule.threads + kernel.thread_id()

        def enter(loops: Sequence[Loop], evaluator: Evaluator) -> None:
            if not loops:
                return run_step(nest, evaluator)
            size = kernel.index(loops[0].size).value
            build.for_(0, size, 1, lambda i: enter(loops[1:], evaluator.at({loops[0]: Index(i)})))

        ragged = not is_multiple(space.size, schedule.threads)
        evaluator = Evaluator(kernel, {})
        if_below(
            step,
            space.size,
            ragged,
            lambda: enter(nest.reduced, evaluator.at(space.position(step))),
        )


def run_step(nest: Nest, evaluator: Evaluator) -> None:
    """Evaluates all of one step before it stores any of it."""
    evaluator.hoist(nest.values)
    for store in nest.stores:
        evaluator.store(store)


def _emit_tail(nest: Nest, schedule: Elementwise, kernel: Kernel, start: Index) -> None:
    """The first threads of the first block take the elements after the last whole vector."""
    (loop,) = nest.parallel
    thread = kernel.block_id() * schedule.threads + kernel.thread_id()
    position = start + thread
    evaluator = Evaluator(kernel, {loop: position})
    if_below(position, kernel.index(loop.size), True, partial(run_step, nest, evaluator))
