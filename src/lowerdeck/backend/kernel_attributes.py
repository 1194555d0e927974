"""The attributes of a kernel and its arguments that the conversion loses or leaves out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from math import prod
from typing import Any, NamedTuple

from lowerdeck import ir
from lowerdeck.ir import llvm
from lowerdeck.ir.editing import attributes_of
from lowerdeck.ir.launch_shape import LaunchBounds
from lowerdeck.targets import Target


class HeldBack(NamedTuple):
    bounds: LaunchBounds
    arguments: list[ir.Attribute]
    """The attributes of each LLVM argument, or none if the conversion may be left to them."""


def hold_back(gpu_module: ir.Operation) -> dict[str, HeldBack]:
    """Takes from each kernel what `restore` will put on its LLVM form."""
    held = {}
    for function in ir.ops_in(ir.body(gpu_module)):
        if function.name == "func.func":  # A public one would get IREE's calling convention.
            function.attributes["sym_visibility"] = ir.StringAttr.get("private")
        if ir.is_kernel(function):
            arguments = [] if function.name == "llvm.func" else _take_argument_attributes(function)
            held[ir.symbol_name(function)] = HeldBack(LaunchBounds.of(function), arguments)
    return held


def _take_argument_attributes(function: ir.Operation) -> list[ir.Attribute]:
    """The conversion drops `noalias` from a memref. What is said of one holds for its data."""
    if "arg_attrs" not in function.attributes:
        return []
    expanded = []
    types = ir.attribute(function, "function_type").inputs
    for type_, attributes in zip(types, function.attributes["arg_attrs"], strict=True):
        fields = [ir.DictAttr.get()] * llvm.field_count(type_)
        fields[llvm.ALIGNED_POINTER if ir.is_memref(type_) else 0] = attributes
        expanded += fields
    del function.attributes["arg_attrs"]
    return expanded


def _nvvm_launch_bounds(bounds: LaunchBounds, target: Target) -> dict[str, Any]:
    largest = bounds.block or (bounds.max_threads and [bounds.max_threads])
    found = {"nvvm.maxntid": ir.DenseI32ArrayAttr.get(largest)} if largest else {}
    if largest and bounds.min_blocks:
        found["nvvm.minctasm"] = ir.IntegerAttr.get(
            ir.IntegerType.get_signless(32), bounds.min_blocks
        )
    return found


def _rocdl_launch_bounds(bounds: LaunchBounds, target: Target) -> dict[str, Any]:
    if bounds.block is None:  # Unless told, a kernel is compiled for at most 256 threads.
        largest = bounds.max_threads or target.max_threads_per_block
        return {"rocdl.flat_work_group_size": f"1,{largest}"}
    return {
        "rocdl.flat_work_group_size": f"{prod(bounds.block)},{prod(bounds.block)}",
        "rocdl.reqd_work_group_size": ir.DenseI32ArrayAttr.get(bounds.block),
    }


_LAUNCH_BOUNDS: Mapping[str, Callable[[LaunchBounds, Target], dict[str, Any]]] = {
    "nvvm": _nvvm_launch_bounds,
    "rocdl": _rocdl_launch_bounds,
}


def restore(gpu_module: ir.Operation, held: Mapping[str, HeldBack], target: Target) -> None:
    foreign = _LAUNCH_BOUNDS.keys() - {target.dialect}
    for kernel in ir.kernels(gpu_module):
        attributes, kept = kernel.attributes, held[ir.symbol_name(kernel)]
        for name in attributes_of(kernel):
            if name == "sym_visibility" or name.partition(".")[0] in foreign:
                del attributes[name]
        attributes["gpu.kernel"] = attributes[f"{target.dialect}.kernel"] = ir.UnitAttr.get()
        if kept.arguments:
            attributes["arg_attrs"] = ir.ArrayAttr.get(kept.arguments)
        for name, bound in _LAUNCH_BOUNDS[target.dialect](kept.bounds, target).items():
            if name not in attributes:
                attributes[name] = ir.to_attribute(bound)
        if "nvvm.reqntid" in attributes and "nvvm.maxntid" in attributes:  # PTX takes only one.
            del attributes["nvvm.maxntid"]
