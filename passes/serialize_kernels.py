from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import ENTRY
from lowerdeck.backend.serialization import serialize
from lowerdeck.passes.base import TargetPass, option
from lowerdeck.passes.pass_tensor_maps_by_value import PassTensorMapsByValue


@dataclass(frozen=True)
class SerializeKernels(TargetPass):
    """Replaces each lowered `gpu.module` with a `gpu.binary` that holds its PTX or HSACO.

    Upstream's `gpu-to-llvm` takes the result.
    """

    name = "serialize-kernels"

    specialised: bool = option(False, "Keep the entries that only lowerdeck's launcher chooses.")

    def run(self, module: ir.Operation) -> None:
        if module.name != "builtin.module":
            raise ir.error(module, f"{self.name!r} replaces a gpu.module, so it cannot nest in one")
        if not self.specialised:  # Upstream passes a pointer to each tensor map.
            PassTensorMapsByValue(undo=True).run(module)
        for gpu_module in ir.gpu_modules(module):
            kernels = ir.kernels(gpu_module)
            if unconverted := [kernel for kernel in kernels if kernel.name != "llvm.func"]:
                raise ir.error(unconverted[0], f"run {self.target.pipeline!r} before {self.name!r}")
            kept = {
                ir.symbol_name(kernel)
                for kernel in kernels
                if self.specialised or ENTRY not in kernel.attributes
            }
            if kept:
                ir.InsertionPoint(gpu_module).insert(self._binary(gpu_module, kept))
            gpu_module.erase()

    def _binary(self, gpu_module: ir.Operation, symbols: set[str]) -> ir.Operation:
        code = serialize([gpu_module], self.target, only=symbols)
        form = "bin" if code.code_object else "assembly"
        content = ir.StringAttr.get(code.code_object or code.assembly.encode())
        target = f'#{self.target.dialect}.target<chip = "{self.chip}">'
        objects = [ir.Attribute.parse(f"#gpu.object<{target}, {form} = {content}>")]
        attributes = {
            "sym_name": gpu_module.attributes["sym_name"],
            "objects": ir.ArrayAttr.get(objects),
            "offloadingHandler": ir.Attribute.parse("#gpu.select_object"),
        }
        return ir.Operation.create("gpu.binary", attributes=attributes, ip=False)
