from __future__ import annotations

from collections.abc import Callable

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import workgroup_space
from lowerdeck.ir import build, llvm
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.shared_memory.pool import DEFAULT_ALIGNMENT, POOL_SYMBOL, SHARED_ALIGNMENT
from lowerdeck.targets import Dialect

_GROUP_SEGMENT_SIZE_OFFSET = 28
"""In HSA's `hsa_kernel_dispatch_packet_t`."""


class LowerDynamicSharedMemory(TargetPass):
    """Lower `gpu.dynamic_shared_memory` to an external global with its true size and alignment.

    MLIR's own lowering says that the memory has no bytes, so `memref.dim` gives 0, and aligns it
    to 16 whatever its users need. This pass reads the size from the hardware, where it is used.
    """

    name = "lower-dynamic-shared-memory"

    def run(self, module: ir.Operation) -> None:
        # Modules are linked into one unit, where their pools become one symbol.
        stated = [ir.attribute(kernel, SHARED_ALIGNMENT, 0) for kernel in ir.kernels(module)]
        alignment = max([DEFAULT_ALIGNMENT, *stated])
        for gpu_module in ir.gpu_modules(module):
            if pools := ir.find(gpu_module, "gpu.dynamic_shared_memory"):
                type_ = _declare_pool(gpu_module, alignment)
                for pool in pools:
                    _lower(pool, type_, _SIZE_READERS[self.target.dialect])


def _declare_pool(gpu_module: ir.Operation, alignment: int) -> ir.MemRefType:
    type_ = ir.MemRefType.get([0], build.int_type(8), None, workgroup_space())
    if POOL_SYMBOL not in ir.SymbolTable(gpu_module):
        with build.at_start(gpu_module):
            build.op("memref.global", sym_name=POOL_SYMBOL, type=type_, alignment=alignment)
    return type_


def _lower(pool: ir.Operation, type_: ir.MemRefType, read_size: Callable[[], ir.Value]) -> None:
    with build.before(pool):
        base = build.value(
            "memref.get_global", [], type_, name=ir.FlatSymbolRefAttr.get(POOL_SYMBOL)
        )
        if _is_size_used(pool.result):
            size = build.cast("index_castui", read_size(), build.index_type())
        else:
            size = build.constant(0)
        sized = build.value("memref.view", [base, build.constant(0), size], pool.result.type)
    pool.result.replace_all_uses_with(sized)
    pool.erase()


def _is_size_used(memory: ir.Value) -> bool:
    return any(
        _is_size_used(op.result)
        if op.name == "memref.assume_alignment"
        else op.name != "memref.view"
        for op in ir.users(memory)
    )


def _read_special_register() -> ir.Value:
    return llvm.intrinsic("llvm.nvvm.read.ptx.sreg.dynamic_smem_size", [], build.int_type(32))


def _read_dispatch_packet() -> ir.Value:
    """The packet gives static and dynamic memory together, and by now none is static."""
    pointer = ir.Type.parse("!llvm.ptr<4>")
    field = build.value(
        "llvm.getelementptr",
        [llvm.intrinsic("llvm.amdgcn.dispatch.ptr", [], pointer)],
        pointer,
        elem_type=build.int_type(8),
        rawConstantIndices=ir.DenseI32ArrayAttr.get([_GROUP_SEGMENT_SIZE_OFFSET]),
    )
    return build.value("llvm.load", [field], build.int_type(32))


_SIZE_READERS: dict[Dialect, Callable[[], ir.Value]] = {
    "nvvm": _read_special_register,
    "rocdl": _read_dispatch_packet,
}
