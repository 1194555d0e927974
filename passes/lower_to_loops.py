"""Brings every kind of loop and scope in device code to `scf`."""

from __future__ import annotations

from collections.abc import Mapping

from lowerdeck import ir
from lowerdeck.ir.inlining import take_body
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization import distribution, loops
from lowerdeck.passes.legalization.rules import Rule, apply_rules, device_code

_AFFINE = frozenset({
    "affine.for", "affine.parallel", "affine.if", "affine.load", "affine.store",
    "affine.vector_load", "affine.vector_store", "affine.prefetch", "affine.dma_start",
    "affine.dma_wait",
})  # fmt: skip

_RULES: Mapping[str, Rule] = {
    **loops.RULES,
    **distribution.RULES,
    # Each buffer gets a fixed place on the stack, so there is nothing to free at the end.
    "memref.alloca_scope": lambda op: take_body(op, []),
}


class LowerToLoops(Pass):
    """Lowers linalg on memrefs, affine loops, copies and `scf.forall` in kernels to `scf`.

    The thread that meets such an op does all its work, and a DMA is over when it starts. But the
    blocks, warps, threads or lanes that an `scf.forall` is mapped to share its iterations; warps
    and threads then meet at a barrier. `gpu.warp_execute_on_lane_0` becomes a branch and shuffles.
    """

    name = "lower-to-loops"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            names = ir.op_names(code)
            passes = {
                "convert-linalg-to-loops": any(name.startswith("linalg.") for name in names),
                "expand-realloc": "memref.realloc" in names,
                "lower-affine": not names.isdisjoint(_AFFINE),
            }
            if needed := [name for name, is_needed in passes.items() if is_needed]:
                ir.run_native(code, ",".join(needed))
            if needed or names & _RULES.keys():
                apply_rules(code, _RULES)
