from __future__ import annotations

import math
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.ir import build
from lowerdeck.passes.base import TargetPass, option
from lowerdeck.passes.linalg import host_code


@dataclass(frozen=True)
class ConvertLinalgToGpu(TargetPass):
    """Turn linalg on memrefs in host functions into kernels and their launches.

    Neighbouring ops are fused where values can pass in registers, and each kernel gets a
    schedule, which it records as `lowerdeck.schedule`. That attribute on a linalg op overrides
    the default, as the `schedule` option does for every kernel. A `memref.alloc` that a kernel
    uses becomes a `gpu.alloc`. Linalg inside kernels is left alone.
    """

    name = "convert-linalg-to-gpu"

    schedule: str = option("", "Overrides, such as `rows{lanes=128},elementwise{unroll=2}`.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.schedule:
            from lowerdeck.passes.linalg.schedules import Overrides

            Overrides.parse(self.schedule)

    def run(self, module: ir.Operation) -> None:
        if not host_code.functions_with(module, "linalg."):
            return
        # Most modules have no linalg, and should not pay for importing the generators.
        from lowerdeck.passes.codegen.kernel import DeviceModule
        from lowerdeck.passes.linalg.function import lower_function
        from lowerdeck.passes.linalg.schedules import Overrides
        from lowerdeck.passes.linalg.site import Site

        host_code.inline_calls(module)
        functions = host_code.functions_with(module, "linalg.")
        for function in functions:
            host_code.copy_with_linalg(function)
            with host_code.keeping_schedules(function):
                ir.run_native(function, "linalg-generalize-named-ops,canonicalize")
            _refuse_unaddressable_operands(function)
            _allocate_on_device(function)

        device, overrides = DeviceModule(module), Overrides.parse(self.schedule)
        for function in functions:
            lower_function(function, Site(device, self.target, ir.symbol_name(function)), overrides)
            ir.run_native(function, "canonicalize")
        # The generators repeat constants and subscripts, which every later pass would visit.
        ir.run_native(module, "cse")


def _refuse_unaddressable_operands(function: ir.Operation) -> None:
    for op in host_code.host_ops(function):
        for type_ in (operand.type for operand in op.operands):
            is_ranked = isinstance(type_, ir.MemRefType)
            if is_ranked and math.prod(size for size in type_.shape if size > 0) >= 2**63:
                raise ir.error(op, f"{type_} has more elements than an index can count")


def _allocate_on_device(function: ir.Operation) -> None:
    ops = host_code.host_ops(function)
    in_kernels = [inner for op in ops if op.name.startswith("linalg.") for inner in ir.walk(op)]
    used = {operand for op in in_kernels for operand in op.operands if ir.is_memref(operand.type)}
    on_device = {origin for buffer in used for origin in origins(buffer)}
    for op in ops:
        if op.name == "memref.dealloc" and (freed := origins(op.operands[0])) & on_device:
            on_device |= freed
            with build.before(op):
                build.op("gpu.dealloc", op.operands)
            op.erase()
    for op in ir.find(function, "memref.alloc"):
        if op.result in on_device:
            segments = (0, *ir.attribute(op, "operandSegmentSizes"))
            with build.before(op):
                buffer = build.value("gpu.alloc", op.operands, op.result.type, segments=segments)
            op.result.replace_all_uses_with(buffer)
            op.erase()
