"""Converts device code to the LLVM dialect."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.backend.conversion import convert_to_llvm
from lowerdeck.ir.traversal import OpsByName
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization.rules import enum_case
from lowerdeck.passes.legalization.vendors import vendor_of
from lowerdeck.passes.shared_memory.pool import POOL_SYMBOL

_STORAGE = ("memref.alloc", "memref.alloca", "memref.get_global", "gpu.dynamic_shared_memory")
_NAN_KEEPING = ("arith.minimumf", "arith.maximumf")
_COMBINING = (
    "vector.reduction",
    "vector.multi_reduction",
    "vector.contract",
    "vector.outerproduct",
)


class ConvertKernelsToLLVM(TargetPass):
    """Converts each `gpu.module` to the LLVM dialect and the chip's own dialect.

    A memref argument becomes its descriptor's fields, as upstream, and attributes such as
    `llvm.noalias` go to its aligned pointer. An op that is left over, or a call to a function
    that nothing will link, is an error.
    """

    name = "convert-kernels-to-llvm"

    def run(self, module: ir.Operation) -> None:
        for gpu_module in ir.gpu_modules(module):
            ops = OpsByName(gpu_module)
            _check_memory_is_planned(ops)
            _check_nan_is_kept(ops)
            convert_to_llvm(gpu_module, self.target)
            self._check_result(gpu_module)

    def _check_result(self, gpu_module: ir.Operation) -> None:
        dialects = ("llvm.", f"{self.target.dialect}.")
        ops = ir.walk(gpu_module)[1:]
        if left := [op for op in ops if not op.name.startswith(dialects)]:
            # A cast is left wherever a converted op meets one that is not.
            op = min(left, key=lambda op: op.name == "builtin.unrealized_conversion_cast")
            types = ", ".join(str(value.type) for value in (*op.operands, *op.results))
            raise ir.error(op, f"cannot lower '{op.name}' on ({types}) for {self.chip}")
        linked = vendor_of(self.target).linked_prefixes
        for op in ops:
            if op.name == "llvm.call" and not (name := ir.attribute(op, "callee", "")).startswith(
                linked
            ):
                raise ir.error(op, f"this needs the function '{name}', which device code lacks")


def _check_memory_is_planned(ops: OpsByName) -> None:
    for op in ops.named(*_STORAGE, "gpu.func"):
        values = op.results
        if op.name == "gpu.func":
            values = list(ir.body(op).arguments)[len(ir.attribute(op, "function_type").inputs) :]
        is_pool = op.name == "memref.get_global" and ir.attribute(op, "name") == POOL_SYMBOL
        if not is_pool and any(ir.is_workgroup_memory(value.type) for value in values):
            raise ir.error(op, "run the memory stage first: this workgroup memory has no place yet")


def _check_nan_is_kept(ops: OpsByName) -> None:
    for op in ops.named(*_NAN_KEEPING, *_COMBINING):
        if op.name in _NAN_KEEPING or f"arith.{enum_case(op, 'kind')}" in _NAN_KEEPING:
            raise ir.error(op, "run the legalize stage first: the conversion would ignore NaN here")
