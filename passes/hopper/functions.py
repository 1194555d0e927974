"""Applies the nvgpu rules to a device function, and fits the host code to the result."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.hopper.kinds import is_tensor_map
from lowerdeck.passes.hopper.nvgpu_rules import RULES, Site, lowered_type, tensor_map_type
from lowerdeck.targets import TARGETS, Feature, Target


def lower_function(function: ir.Operation, target: Target) -> bool:
    """Returns whether `function` takes a tensor map."""
    ops = ir.find(function, *RULES)
    maps = [a for a in ir.body(function).arguments if is_tensor_map(a.type)]
    if not ops and not maps:
        return False
    for op in ops:
        _require(target, RULES[op.name].needs, op, f"'{op.name}'")
    for argument in maps:
        _require(target, "tma", function, "a tensor map")
        tensor_map_type(function, argument.type)

    sites = [Site(op, [v.type for v in op.operands], [v.type for v in op.results]) for op in ops]
    _lower_types(function)
    for site in sites:
        with build.before(site.op):
            result = RULES[site.op.name].lower(site)
        if result is not None:
            site.op.result.replace_all_uses_with(result)
        site.op.erase()
    return bool(maps)


def _require(target: Target, feature: Feature, where: ir.Operation, what: str) -> None:
    if not target.has(feature):
        first = next(chip for chip, target in TARGETS.items() if target.has(feature))
        raise ir.error(where, f"{target.chip} does not support {what}; {first} does")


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


def adapt_host_code(module: ir.Operation) -> None:
    for op in ir.find(module, "nvgpu.tma.create.descriptor"):
        box = tensor_map_type(op, op.result.type).box
        if tuple(map(ir.constant_int, list(op.operands)[1:])) != box:
            raise ir.error(op, f"the box must be the constants {list(box)}, as in the result type")
    for launch in ir.find(module, "gpu.launch_func"):
        for position, operand in enumerate(launch.operands):
            if is_tensor_map(operand.type):
                with build.before(launch):
                    launch.operands[position] = build.value(
                        "builtin.unrealized_conversion_cast", [operand], lowered_type(operand.type)
                    )
