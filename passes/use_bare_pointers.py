"""The calling convention in which a memref is one pointer."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import BARE_POINTERS, SIGNATURE
from lowerdeck.analysis.memory_spaces import static_strides
from lowerdeck.ir import build, llvm
from lowerdeck.passes.base import Pass


class UseBarePointers(Pass):
    """Passes each memref argument of a converted kernel as its aligned pointer alone.

    An argument whose size, stride or offset is known only at run time is refused by name.
    """

    name = "use-bare-pointers"

    def run(self, module: ir.Operation) -> None:
        for kernel in ir.kernels(module):
            is_ready = kernel.name == "llvm.func" and SIGNATURE in kernel.attributes
            if is_ready and BARE_POINTERS not in kernel.attributes:
                with build.at_start(kernel):
                    _keep_arguments(kernel, _replace_descriptors(kernel))
                kernel.attributes[BARE_POINTERS] = ir.UnitAttr.get()


def _replace_descriptors(kernel: ir.Operation) -> set[int]:
    """Gives the positions of the arguments that are no longer used."""
    arguments, unused, start = list(ir.body(kernel).arguments), set(), 0
    for parameter in ir.attribute(kernel, SIGNATURE)["parameters"]:
        type_ = parameter["type"]
        if isinstance(type_, ir.MemRefType):
            pointer = arguments[start + llvm.ALIGNED_POINTER]
            layout = static_strides(type_) if type_.has_static_shape else None
            if layout is None:
                raise ir.error(
                    pointer,
                    f"a bare pointer cannot describe argument '{parameter['name']}': the shape, "
                    f"strides and offset of {type_} must be static",
                )
            strides, offset = layout
            fields = [pointer, pointer, *map(llvm.constant, (offset, *type_.shape, *strides))]
            for position, field in enumerate(fields, start):
                if arguments[position] != pointer:
                    arguments[position].replace_all_uses_with(field)
                    unused.add(position)
        start += llvm.field_count(type_)
    return unused


def _keep_arguments(kernel: ir.Operation, unused: set[int]) -> None:
    entry = ir.body(kernel)
    for position in sorted(unused, reverse=True):
        entry.erase_argument(position)
    llvm.update_kernel_type(kernel)
    if "arg_attrs" in kernel.attributes:
        attributes = enumerate(kernel.attributes["arg_attrs"])
        kept = [item for position, item in attributes if position not in unused]
        kernel.attributes["arg_attrs"] = ir.ArrayAttr.get(kept)
