from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import BARE_POINTERS, SIGNATURE
from lowerdeck.ir import llvm
from lowerdeck.passes.base import Pass, option
from lowerdeck.passes.hopper.kinds import is_tensor_map
from lowerdeck.runtime import tensor_map


@dataclass(frozen=True)
class PassTensorMapsByValue(Pass):
    """Makes each tensor map of a converted kernel a `__grid_constant__` parameter.

    The launch then carries the map's 128 bytes itself. A map in global memory would need an
    allocation, a copy and a fence. The recorded signature says which parameters are tensor maps.
    """

    name = "pass-tensor-maps-by-value"

    undo: bool = option(False, "Pass a pointer again, as upstream's host lowering does.")

    def run(self, module: ir.Operation) -> None:
        for kernel in ir.kernels(module):
            if kernel.name == "llvm.func" and (positions := _tensor_map_positions(kernel)):
                count = len(ir.body(kernel).arguments)
                attributes = ir.attribute(kernel, "arg_attrs") or [{}] * count
                for position in positions:
                    attributes[position] = {} if self.undo else _by_value()
                kernel.attributes["arg_attrs"] = ir.to_attribute(attributes)


def _tensor_map_positions(kernel: ir.Operation) -> list[int]:
    if SIGNATURE not in kernel.attributes:
        return []
    positions, position = [], 0
    for parameter in kernel.attributes[SIGNATURE]["parameters"]:
        type_ = parameter["type"].value
        if is_tensor_map(type_):
            positions.append(position)
        position += 1 if BARE_POINTERS in kernel.attributes else llvm.field_count(type_)
    return positions


def _by_value() -> dict[str, object]:
    return {
        "llvm.byval": ir.Type.parse(f"!llvm.array<{tensor_map.ENCODED_BYTES} x i8>"),
        "llvm.align": tensor_map.ENCODED_ALIGNMENT,
        "nvvm.grid_constant": ir.UnitAttr.get(),
    }
