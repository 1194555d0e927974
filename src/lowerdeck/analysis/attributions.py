"""The entry arguments of a kernel: its parameters, then its workgroup and private buffers."""

from __future__ import annotations

from lowerdeck import ir

WORKGROUP_COUNT = "workgroup_attributions"
WORKGROUP_ATTRIBUTES = "workgroup_attrib_attrs"
PRIVATE_ATTRIBUTES = "private_attrib_attrs"


def parameters(kernel: ir.Operation) -> list[ir.Value]:
    """A function's own arguments, or the ids and sizes that a `gpu.launch` provides."""
    arguments = list(ir.body(kernel).arguments)
    if kernel.name == "gpu.launch":
        return [argument for argument in arguments if isinstance(argument.type, ir.IndexType)]
    if kernel.name == "gpu.func":
        return arguments[: len(ir.attribute(kernel, "function_type").inputs)]
    return arguments


def workgroup_attributions(kernel: ir.Operation) -> list[ir.Value]:
    count = ir.attribute(kernel, WORKGROUP_COUNT, 0)
    return _attributions(kernel)[:count] if count else []


def private_attributions(kernel: ir.Operation) -> list[ir.Value]:
    return _attributions(kernel)[ir.attribute(kernel, WORKGROUP_COUNT, 0) :]


def stated_alignment(kernel: ir.Operation, attributes: str, position: int) -> int:
    """The `llvm.align` of one attribution. `attributes` says of which kind it is."""
    if attributes not in kernel.attributes or position >= len(kernel.attributes[attributes]):
        return 1
    return int(ir.from_attribute(kernel.attributes[attributes][position]).get("llvm.align", 1))


def _attributions(kernel: ir.Operation) -> list[ir.Value]:
    return list(ir.body(kernel).arguments)[len(parameters(kernel)) :]
