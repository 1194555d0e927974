from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.access_graph import ANY_MEMORY, GLOBAL_MEMORY, AccessGraph
from lowerdeck.analysis.uniformity import Uniformity
from lowerdeck.passes.base import Pass


class RemoveNeedlessBarriers(Pass):
    """Remove each `gpu.barrier` that keeps no two conflicting accesses apart.

    A barrier stays if, on some path through it and through no other barrier, a write and another
    access may reach the same buffer. Paths follow loops back to their start. All global memory
    counts as one buffer, so barriers around a lock stay, and an op whose effects are unknown counts
    as a write to everything. A kernel with a barrier in divergent control flow is left alone.
    """

    name = "remove-needless-barriers"

    def run(self, module: ir.Operation) -> None:
        barriers: dict[ir.Operation, list[ir.Operation]] = {}
        for barrier in ir.find(module, "gpu.barrier"):
            kernel = ir.ancestor(barrier, "gpu.launch", *ir.FUNCTIONS)
            if kernel is not None:
                barriers.setdefault(kernel, []).append(barrier)
        for kernel, found in barriers.items():
            if _are_converged(kernel, found):
                _remove_from(kernel)


def _are_converged(kernel: ir.Operation, barriers: list[ir.Operation]) -> bool:
    """Where threads part, one barrier may pair with another, and no path shows what they order."""
    uniformity = Uniformity(kernel)
    for barrier in barriers:
        if not uniformity.is_converged(barrier.block):
            ir.remark(barrier, "kept all barriers: some threads may not reach this one")
            return False
    return True


def _remove_from(kernel: ir.Operation) -> None:
    for node in AccessGraph(kernel).barriers:
        barrier: ir.Operation = node.barrier
        if places := node.ordered_places():
            ir.remark(barrier, f"kept this barrier: it orders {_describe(places)}")
        else:
            ir.remark(barrier, "removed this barrier: it orders no conflicting accesses")
            node.barrier = None
            barrier.erase()


def _describe(places: int) -> str:
    if places == ANY_MEMORY:
        return "ops whose effects are unknown"
    return f"accesses to {'global' if places == GLOBAL_MEMORY else 'workgroup'} memory"
