from __future__ import annotations

from lowerdeck import ir
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.hopper.kinds import is_tensor_map


class LowerHopperOps(TargetPass):
    """Lowers nvgpu's mbarrier, TMA and warpgroup ops, and their types, to NVVM.

    A group of mbarriers becomes a workgroup buffer. Buffers that TMA or wgmma touch are marked
    with the alignment that those need. A tensor map becomes a pointer. The launcher builds it
    from the parameter's type, so the box of `nvgpu.tma.create.descriptor` must be the
    one in that type. An op that the chip lacks is an error.
    """

    name = "lower-hopper-ops"

    def run(self, module: ir.Operation) -> None:
        members = (op for code in ir.gpu_modules(module) for op in ir.ops_in(ir.body(code)))
        if functions := list(filter(_uses_nvgpu, members)):
            # Most modules have none, and should not pay for importing the rules.
            from lowerdeck.passes.hopper.functions import adapt_host_code, lower_function

            take_tensor_maps = [lower_function(function, self.target) for function in functions]
            if any(take_tensor_maps):
                adapt_host_code(module)


def _uses_nvgpu(op: ir.Operation) -> bool:
    if op.name not in ("gpu.func", "func.func") or not op.regions[0].blocks:
        return False
    has_ops = any(name.startswith("nvgpu.") for name in ir.op_names(op))
    return has_ops or any(is_tensor_map(argument.type) for argument in ir.body(op).arguments)
