"""Finds a kernel's workgroup buffers, however they are declared, with their size and alignment."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from lowerdeck import ir
from lowerdeck.analysis import attributions, memory_spaces
from lowerdeck.analysis.aliases import Access, Effect, Uses, trace
from lowerdeck.analysis.allocations import ALLOCATIONS, largest_byte_size, refuse_carried
from lowerdeck.analysis.control_flow import symbol_table

WIDEST_ACCESS = 16
MAX_ALIGNMENT = 1024

SYMBOL_ATTRIBUTES = {"memref.get_global": "name", "llvm.mlir.addressof": "global_name"}
_DECLARATIONS = frozenset((*ALLOCATIONS, *SYMBOL_ATTRIBUTES, "gpu.dynamic_shared_memory"))

_MATRIX_FRAGMENT_ALIGNMENT = 32
_TMA_ALIGNMENT = 128
_SWIZZLE_ROWS = 8


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    """How messages refer to it: a global's symbol, or the kind of declaration."""
    type: ir.Type
    location: ir.Location
    values: tuple[ir.Value, ...]
    """What stands for it in the kernel. A global has one value for each `get_global`."""
    size: int | None
    """None for dynamic memory, whose size each launch gives."""
    alignment: int
    uses: Uses
    allocation: ir.Operation | None = None
    """The op that makes it anew each time it runs, if there is one."""


def is_declaration(op: ir.Operation) -> bool:
    """Whether `op` brings workgroup memory into its function."""
    if op.name not in _DECLARATIONS:
        return False
    type_ = op.result.type
    return ir.is_workgroup_memory(type_) or str(type_) == "!llvm.ptr<3>"


def find_buffers(kernel: ir.Operation, ops: Sequence[ir.Operation]) -> list[Buffer]:
    """The buffers of `kernel`, whose ops are `ops`. Those that its callees declare are left out."""
    buffers = list(_attributed(kernel))
    references: defaultdict[str, list[ir.Value]] = defaultdict(list)
    for op in filter(is_declaration, ops):
        if op.name in ALLOCATIONS:
            buffers.append(_allocated(op))
        elif op.name in SYMBOL_ATTRIBUTES:
            references[ir.attribute(op, SYMBOL_ATTRIBUTES[op.name])].append(op.result)
        else:
            buffers.append(_buffer(op.name, op.result.type, op.location, [op.result], None, 1))
    if references:
        symbols = ir.SymbolTable(symbol_table(kernel))
        buffers += (_global(symbols[name].operation, found) for name, found in references.items())
    return buffers


def _attributed(kernel: ir.Operation) -> Iterator[Buffer]:
    for position, value in enumerate(attributions.workgroup_attributions(kernel)):
        size = memory_spaces.byte_size(value.type)
        if size is None:
            raise _unknown_size(value.location, value.type)
        stated = attributions.stated_alignment(kernel, attributions.WORKGROUP_ATTRIBUTES, position)
        name = _name(value.location, "attribution")
        yield _buffer(name, value.type, value.location, [value], size, stated)


def _name(location: ir.Location, default: str) -> str:
    return f"%{location.name_str}" if location.is_a_name() else default


def _allocated(op: ir.Operation) -> Buffer:
    size, type_ = largest_byte_size(op), op.result.type
    if size is None and ir.users(op.result):
        raise _unknown_size(op.location, type_)
    stated = ir.attribute(op, "alignment", 1)
    buffer = _buffer(
        _name(op.location, op.name), type_, op.location, [op.result], size or 0, stated, op
    )
    refuse_carried(op, buffer.uses.aliases)
    return buffer


def _global(op: ir.Operation, values: Sequence[ir.Value]) -> Buffer:
    name = f"@{ir.symbol_name(op)}"
    if op.name == "memref.global":
        type_, initial = ir.attribute(op, "type"), ir.attribute(op, "initial_value")
        size = memory_spaces.byte_size(type_)
    else:
        type_, initial = ir.attribute(op, "global_type"), ir.attribute(op, "value")
        size = _llvm_byte_size(type_)
    if initial is not None and not isinstance(initial, ir.UnitAttr):
        message = f"workgroup memory starts undefined, so {name} cannot have an initial value"
        raise ir.error(op, f"{message}; make it `uninitialized`, and store to it in the kernel")
    if size is None:
        raise _unknown_size(op.location, type_)
    # A global of no size is the usual way to name the launch's dynamic memory.
    return _buffer(name, type_, op.location, values, size or None, ir.attribute(op, "alignment", 1))


def _llvm_byte_size(type_: ir.Type) -> int | None:
    """The bindings cannot look inside LLVM's array types, so this reads their text."""
    array = re.fullmatch(r"(?:!llvm\.)?((?:array<\d+ x )*)(vector<\w+>|[a-z]+\d+)>*", str(type_))
    if array is None:
        return None
    element = memory_spaces.element_bytes(ir.Type.parse(array[2]))
    return prod(map(int, re.findall(r"\d+", array[1]))) * element


def _unknown_size(location: ir.Location, type_: ir.Type) -> Exception:
    return ir.error(
        location,
        f"the size of this workgroup buffer, {type_}, has no bound at compile time; "
        "bound it, or take a memref.view of gpu.dynamic_shared_memory",
    )


def _buffer(
    name: str,
    type_: ir.Type,
    location: ir.Location,
    values: Sequence[ir.Value],
    size: int | None,
    stated_alignment: int,
    allocation: ir.Operation | None = None,
) -> Buffer:
    if stated_alignment > MAX_ALIGNMENT:
        message = f"workgroup memory can be aligned to {MAX_ALIGNMENT} bytes at most"
        raise ir.error(location, f"{message}, not {stated_alignment}")
    if ir.is_memref(type_):
        uses = trace(*values)
    else:
        escapes = [Access(op, at, Effect.UNKNOWN) for at in values for op in ir.users(at)]
        uses = Uses(accesses=escapes)
    # LLVM merges neighbouring accesses where it can, up to the widest that fits in the buffer.
    widest = min(WIDEST_ACCESS, memory_spaces.power_of_two_above(size or WIDEST_ACCESS))
    needed = max(widest, stated_alignment, *_assumed_alignments(uses))
    alignment = min(memory_spaces.power_of_two_above(needed), MAX_ALIGNMENT)
    return Buffer(name, type_, location, tuple(values), size, alignment, uses, allocation)


def _assumed_alignments(uses: Uses) -> Iterator[int]:
    """What the views of a buffer, and the ops on them, take for granted."""
    for alias in uses.aliases:
        yield memory_spaces.element_alignment(alias.type.element_type)
        for op in ir.users(alias):
            yield ir.attribute(op, "alignment", 1)
            if op.name.startswith("gpu.subgroup_mma_"):
                yield _MATRIX_FRAGMENT_ALIGNMENT
            elif op.name.startswith(("nvgpu.tma.", "nvgpu.warpgroup.generate")):
                types = " ".join(str(operand.type) for operand in op.operands)
                swizzle = re.search(r"swizzle_(\d+)b", types)
                yield _SWIZZLE_ROWS * int(swizzle[1]) if swizzle else _TMA_ALIGNMENT
