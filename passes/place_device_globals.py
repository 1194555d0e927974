from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import global_space, in_space
from lowerdeck.ir import memrefs
from lowerdeck.passes.base import Pass


class PlaceDeviceGlobals(Pass):
    """Move the globals of a `gpu.module` that name no memory space into global memory.

    The generic space is a way to address memory, not a place, and AMD's code generator cannot put
    a table there. The users of each global get a cast, so their types stay the same.
    """

    name = "place-device-globals"

    def run(self, module: ir.Operation) -> None:
        for gpu_module in ir.gpu_modules(module):
            members = ir.ops_in(ir.body(gpu_module))
            moved = {ir.symbol_name(op): _move(op) for op in members if _has_no_space(op)}
            for reference in ir.find(gpu_module, "memref.get_global") if moved else ():
                if (type_ := moved.get(ir.attribute(reference, "name"))) is not None:
                    with ir.InsertionPoint.after(reference), reference.location:
                        memrefs.move_to_space(reference.result, type_)


def _has_no_space(op: ir.Operation) -> bool:
    return bool(op.name == "memref.global" and ir.attribute(op, "type").memory_space is None)


def _move(global_: ir.Operation) -> ir.Type:
    type_ = in_space(ir.attribute(global_, "type"), global_space())
    global_.attributes["type"] = ir.to_attribute(type_)
    return type_
