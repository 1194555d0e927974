from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import SIGNATURE
from lowerdeck.ir.names import argument_name
from lowerdeck.passes.base import Pass


@dataclass(frozen=True)
class RecordKernelSignatures(Pass):
    """Keeps each kernel's name, arguments and required launch shape in an attribute.

    The launcher checks its arguments against these, long after the types have been lowered away.
    """

    name = "record-kernel-signatures"

    def run(self, module: ir.Operation) -> None:
        for kernel in ir.kernels(module):
            if SIGNATURE not in kernel.attributes and kernel.regions[0].blocks:
                kernel.attributes[SIGNATURE] = ir.to_attribute(_signature(kernel))


def _signature(kernel: ir.Operation) -> dict[str, Any]:
    arguments = list(ir.body(kernel).arguments)
    if kernel.name == "gpu.func":  # Attributions follow the parameters.
        arguments = arguments[: len(ir.attribute(kernel, "function_type").inputs)]
    signature: dict[str, Any] = {
        "name": ir.symbol_name(kernel),
        "parameters": [{"name": argument_name(item), "type": item.type} for item in arguments],
    }
    for key in ("block", "grid"):
        if known := ir.attribute(kernel, f"known_{key}_size"):
            signature[key] = known
    return signature
