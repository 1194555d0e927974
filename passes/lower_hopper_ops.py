from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.hopper.nvgpu_rules import (
    RULES,
    Site,
    lowered_type,
    tensor_map_type,
    type_kind,
)
from lowerdeck.targets import TARGETS, Feature


class LowerHopperOps(TargetPass):
    """Lowers nvgpu's mbarrier, TMA and warpgroup ops, and their types, to NVVM.

    A group of mbarriers becomes a workgroup buffer. Buffers that TMA or wgmma touch are marked
    with the alignment that those need. A tensor map becomes a pointer. The launcher builds it
    from the parameter's type, so the box of `nvgpu.tma.create.descriptor` must be the
    one in that type. An op that the chip lacks is an error.
    """

    name = "lower-hopper-ops"

    def run(self, module: ir.Operation) -> None:
        takes_tensor_maps = False
        for device_module in ir.gpu_modules(module):
            for function in ir.ops_in(ir.body(device_module)):
                if function.name in ("gpu.func", "func.func") and function.regions[0].blocks:
                    takes_tensor_maps |= self._lower(function)
        if takes_tensor_maps:
            _adapt_host_code(module)

    def _lower(self, function: ir.Operation) -> bool:
        """Returns whether `function` takes a tensor map."""
        ops = ir.find(function, *RULES)
        maps = [a for a in ir.body(function).arguments if _is_tensor_map(a)]
        if not ops and not maps:
            return False
        for op in ops:
            self._require(RULES[op.name].needs, op, f"'{op.name}'")
        for argument in maps:
            self._require("tma", function, "a tensor map")
            tensor_map_type(function, argument.type)

        sites = [
            Site(op, [v.type for v in op.operands], [v.type for v in op.results]) for op in ops
        ]
        _lower_types(function)
        for site in sites:
            with build.before(site.op):
                result = RULES[site.op.name].lower(site)
            if result is not None:
                site.op.result.replace_all_uses_with(result)
            site.op.erase()
        return bool(maps)

    def _require(self, feature: Feature, where: ir.Operation, what: str) -> None:
        if not self.target.has(feature):
            first = next(chip for chip, target in TARGETS.items() if target.has(feature))
            raise ir.error(where, f"{self.chip} does not support {what}; {first} does")


def _is_tensor_map(value: ir.Value) -> bool:
    return type_kind(value.type) == "tensormap.descriptor"


def _lower_types(function: ir.Operation) -> None:
    """Retypes values in place, so that loops and branches carry them as before."""
    for op in ir.walk(function):
        arguments = [a for region in op.regions for block in region for a in block.arguments]
        for value in (*op.results, *arguments):
            if (lowered := lowered_type(value.type)) is not None:
                value.set_type(lowered)
    signature = ir.attribute(function, "function_type")
    inputs, results = (
        [lowered_type(type_) or type_ for type_ in types]
        for types in (signature.inputs, signature.results)
    )
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, results))


def _adapt_host_code(module: ir.Operation) -> None:
    for op in ir.find(module, "nvgpu.tma.create.descriptor"):
        box = tensor_map_type(op, op.result.type).box
        if tuple(map(ir.constant_int, list(op.operands)[1:])) != box:
            raise ir.error(op, f"the box must be the constants {list(box)}, as in the result type")
    for launch in ir.find(module, "gpu.launch_func"):
        for position, operand in enumerate(launch.operands):
            if _is_tensor_map(operand):
                with build.before(launch):
                    launch.operands[position] = build.value(
                        "builtin.unrealized_conversion_cast", [operand], lowered_type(operand.type)
                    )
