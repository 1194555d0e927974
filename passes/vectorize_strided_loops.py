"""Deals out the iterations of a block- or grid-stride loop so that each thread gets neighbours."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.indexing.shortfalls import shortfalls
from lowerdeck.analysis.kernel_spec import read_entry
from lowerdeck.ir import build
from lowerdeck.passes.merging.strided_loops import StridedLoop, strided_loops
from lowerdeck.passes.merging.survey import Obstacle, Survey
from lowerdeck.passes.tuning.kernel_pass import KernelPass
from lowerdeck.passes.tuning.loops import for_like, index_bounds, repeat


class VectorizeStridedLoops(KernelPass):
    """Gives each thread the iterations of several neighbours, in exchange for some of its own.

    Where thread `t` ran `t, t + step, ...`, it runs a few consecutive iterations at a time, which
    `vectorize-accesses` can combine. Each block keeps its iterations and all its threads, so a
    reduction beside the loop stays as it is. Iterations must be independent of each other and of
    the thread that runs them. If other code touches their memory, barriers go around the loop.
    """

    name = "vectorize-strided-loops"
    needs = ("scf.for",)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        survey = Survey(kernel)
        if read_entry(kernel).takes_grid or survey.unknown_ground():
            return
        chosen = []
        for found in strided_loops(survey, self.target.max_access_bytes):
            if isinstance(found, Obstacle):
                ir.remark(found.where, f"this loop is not vectorised: {found.reason}")
            elif _would_widen(found):
                start, stop, step = survey.analysis.loop_bounds(found.op)
                length = stop - start + survey.analysis.launch.thread_id(0)
                chosen.append((found, any(n.divisor % found.width for n in (length, step))))
        for loop, has_tail in chosen:
            _redistribute(loop, has_tail)


def _would_widen(loop: StridedLoop) -> bool:
    """Whether some access is aligned, but for the thread's own part in its address."""
    return any(
        all(
            found.atom.kind == "thread_id"
            for found in shortfalls(access.address, access.element_bytes * loop.width)
        )
        for access in loop.accesses
    )


def _redistribute(strided: StridedLoop, has_tail: bool) -> None:
    loop, width = strided.op, strided.width
    ops = ir.ops_in(loop.block)
    place = ops.index(loop)
    with build.before(loop):
        if strided.needs_barriers and (place == 0 or ops[place - 1].name != "gpu.barrier"):
            build.barrier()
        start, stop, step = index_bounds(loop)
        thread, one = build.gpu_index("thread_id", "x"), build.constant(1)
        # This many threads now do one round of the loop, and the next ones do the next round.
        team = build.arith("divui", build.gpu_index("block_dim", "x"), width)
        across = build.arith("muli", build.arith("remui", thread, team), width)
        along = build.arith("muli", build.arith("divui", thread, team), step)
        first = build.arith("addi", build.arith("subi", start, thread), across)
        first = build.arith("addi", first, along)
        stride = build.arith("muli", step, width)

        def whole(counter: ir.Value, *ahead: ir.Value) -> list[ir.Value]:
            repeat(loop, counter, one, width, [])
            return [build.arith("addi", counter, stride) for _ in ahead]

        def single(counter: ir.Value) -> list[ir.Value]:
            return repeat(loop, counter, one, 1, [])

        last_start = build.arith("subi", stop, width - 1)
        for rest in build.for_(first, last_start, stride, whole, [first] * has_tail):
            for_like(None, rest, stop, one, single, [], keep_rolled=True)
        if strided.needs_barriers and ops[place + 1].name != "gpu.barrier":
            build.barrier()
    loop.erase()
