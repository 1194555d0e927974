from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.backend.conversion import convert_to_llvm
from lowerdeck.passes.base import TargetPass


@dataclass(frozen=True)
class ConvertKernelsToLLVM(TargetPass):
    """Converts each `gpu.module` to the LLVM dialect and the chip's own dialect."""

    name = "convert-kernels-to-llvm"

    def run(self, module: ir.Operation) -> None:
        for gpu_module in ir.gpu_modules(module):
            convert_to_llvm(gpu_module, self.target)
