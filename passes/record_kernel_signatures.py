from __future__ import annotations

from typing import Any

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect, trace
from lowerdeck.analysis.attributions import parameters
from lowerdeck.analysis.kernel_spec import SIGNATURE, known_size
from lowerdeck.ir.names import argument_name
from lowerdeck.passes.base import Pass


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
    signature: dict[str, Any] = {
        "name": ir.symbol_name(kernel),
        "parameters": [_describe(argument) for argument in parameters(kernel)],
    }
    for key in ("block", "grid"):
        if known := known_size(kernel, key):
            signature[key] = known
    return signature


def _describe(argument: ir.Value) -> dict[str, Any]:
    description = {"name": argument_name(argument), "type": argument.type}
    if ir.is_memref(argument.type) and not trace(argument).effect & ~Effect.READ:
        description["written"] = False
    return description
