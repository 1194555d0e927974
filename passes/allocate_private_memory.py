from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis import attributions, memory_spaces
from lowerdeck.analysis.aliases import origins, trace
from lowerdeck.analysis.allocations import (
    ALLOCATIONS,
    dynamic_sizes,
    largest_byte_size,
    refuse_carried,
)
from lowerdeck.ir import build, memrefs
from lowerdeck.passes.base import TargetPass
from lowerdeck.targets import Target


class AllocatePrivateMemory(TargetPass):
    """Give each per-thread buffer of device code a fixed place on the thread's stack.

    `memref.alloc`, `memref.alloca` and private attributions become allocas in the private address
    space, at the start of their function, and their deallocs go. A kernel has no heap, and AMD
    chips take allocas in no other space. A dynamic size needs a bound that is known at compile
    time, such as that of an `affine.min`.
    """

    name = "allocate-private-memory"

    def run(self, module: ir.Operation) -> None:
        for gpu_module in ir.gpu_modules(module):
            for function in ir.ops_in(ir.body(gpu_module)):
                if function.name in ir.FUNCTIONS and len(function.regions[0].blocks) > 0:
                    _allocate(function, self.target)


def _allocate(function: ir.Operation, target: Target) -> None:
    ops = ir.find(function, *ALLOCATIONS, "memref.dealloc")
    ops = [op for op in ops if not ir.is_workgroup_memory((*op.results, *op.operands)[0].type)]
    allocations = [op for op in ops if op.name in ALLOCATIONS]
    for dealloc in (op for op in ops if op.name == "memref.dealloc"):
        _check_frees_own_memory(dealloc)
        dealloc.erase()

    sizes = {}
    for op in allocations:
        if ir.users(op.result):
            sizes[op] = _byte_size(op)
        else:
            op.erase()
    _check_limit(function, sizes, target)
    for op, size in sizes.items():
        if not (op.name == "memref.alloca" and _is_placed(op, function)):
            _replace(op.result, function, size, ir.attribute(op, "alignment", 1))
            op.erase()
    _replace_attributions(function)


def _check_frees_own_memory(dealloc: ir.Operation) -> None:
    sources = map(ir.defining_op, origins(dealloc.operands[0]))
    if not any(op is not None and op.name in ALLOCATIONS for op in sources):
        raise ir.error(dealloc, "device code cannot free memory that it did not allocate")


def _byte_size(allocation: ir.Operation) -> int:
    type_ = allocation.result.type
    if type_.memory_space is not None and not memory_spaces.is_private(type_):
        message = f"device code cannot allocate in the memory space {type_.memory_space}"
        raise ir.error(allocation, f"{message}; pass the buffer as an argument")
    size = largest_byte_size(allocation)
    if size is None:
        raise ir.error(
            allocation,
            f"the size of this per-thread buffer, {type_}, has no bound at compile time; "
            "bound it with affine.min or arith.minsi, or pass the buffer as an argument",
        )
    uses = trace(allocation.result)
    refuse_carried(allocation, uses.aliases)
    if uses.returned:
        raise ir.error(allocation, "a per-thread buffer cannot outlive its function")
    return size


def _check_limit(function: ir.Operation, sizes: dict[ir.Operation, int], target: Target) -> None:
    needed, limit = sum(sizes.values()), target.max_private_bytes
    if needed > limit:
        raise ir.error(
            function,
            f"@{ir.symbol_name(function)} needs {needed} bytes of private memory for each thread, "
            f"more than the limit of {limit} on {target.chip}",
            [(op, f"{size} bytes for {op.result.type}") for op, size in sizes.items()],
        )


def _is_placed(alloca: ir.Operation, function: ir.Operation) -> bool:
    type_ = alloca.result.type
    return bool(alloca.block == ir.body(function) and type_ == _stack_type(type_))


def _stack_type(type_: ir.MemRefType) -> ir.MemRefType | None:
    """The type of an alloca that can stand for `type_` as it is, if there is one."""
    if type_.has_static_shape and memory_spaces.has_identity_layout(type_):
        return memory_spaces.in_space(type_, memory_spaces.private_space())
    return None


def _replace(buffer: ir.Value, function: ir.Operation, size: int, alignment: int) -> None:
    """Gives the users of `buffer` an alloca at the start of `function`, where LLVM promotes it."""
    stack_type = _stack_type(buffer.type)
    raw_type = ir.MemRefType.get([size], build.int_type(8), None, memory_spaces.private_space())
    alignment = max(alignment, memory_spaces.element_alignment(buffer.type.element_type))
    allocation = ir.defining_op(buffer)
    with build.at_start(function), buffer.location:
        alloca = build.value(
            "memref.alloca", [], stack_type or raw_type, segments=[0, 0], alignment=alignment
        )
        if stack_type is not None:
            placed = memrefs.cast_space(alloca, buffer.type)
        elif allocation is None:
            placed = memrefs.view_bytes(alloca, 0, buffer.type)
        else:
            with build.before(allocation):
                placed = memrefs.view_bytes(alloca, 0, buffer.type, dynamic_sizes(allocation))
    buffer.replace_all_uses_with(placed)


def _replace_attributions(function: ir.Operation) -> None:
    private = attributions.private_attributions(function)
    for position, buffer in reversed(list(enumerate(private))):
        size = memory_spaces.byte_size(buffer.type)
        if size is None:
            raise ir.error(buffer, f"a private attribution needs a static size, not {buffer.type}")
        stated = attributions.stated_alignment(function, attributions.PRIVATE_ATTRIBUTES, position)
        _replace(buffer, function, size, stated)
        ir.body(function).erase_argument(ir.BlockArgument(buffer).arg_number)
    if attributions.PRIVATE_ATTRIBUTES in function.attributes:
        del function.attributes[attributions.PRIVATE_ATTRIBUTES]
