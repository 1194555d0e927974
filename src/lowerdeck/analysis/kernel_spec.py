"""The attributes that describe a kernel to its launcher, and the `KernelSpec` that they make."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal

from lowerdeck import ir
from lowerdeck.runtime.spec import Dim3, Entry, KernelSpec, Parameter, Precondition

SIGNATURE = "lowerdeck.signature"
ENTRY = "lowerdeck.entry"
SHARED_BYTES = "lowerdeck.shared_bytes"
BARE_POINTERS = "lowerdeck.bare_pointers"
SCHEDULED = "lowerdeck.scheduled"
"""On a kernel whose work has been laid out over its threads already, and is not to be merged."""
UNSPECIALIZED = "lowerdeck.unspecialized"
"""On a kernel that is to have its general entry alone."""
PERSISTENT = "lowerdeck.persistent"
"""On a kernel whose blocks loop over the work, and which needs no more than one for each unit."""


def entry_attribute(general_symbol: str, entry: Entry) -> ir.Attribute:
    """The value of `ENTRY` on a specialised copy of the kernel `general_symbol`."""
    fields = vars(entry) | {"preconditions": [vars(item) for item in entry.preconditions]}
    del fields["symbol"], fields["shared_bytes"]
    return ir.to_attribute({"kernel": general_symbol, **fields})


def read_entry(kernel: ir.Operation) -> Entry:
    shared_bytes = ir.attribute(kernel, SHARED_BYTES, 0)
    if ENTRY not in kernel.attributes:
        return Entry(ir.symbol_name(kernel), shared_bytes)
    try:
        entry = _decode_entry(kernel.attributes[ENTRY])
    except (AttributeError, TypeError):
        raise ir.error(kernel, f"{ENTRY} is not as 'specialize-kernels' writes it") from None
    return replace(entry, symbol=ir.symbol_name(kernel), shared_bytes=shared_bytes)


@lru_cache(maxsize=64)
def _decode_entry(attribute: ir.Attribute) -> Entry:
    """Each pass asks for it again, and attributes never change."""
    fields = ir.from_attribute(attribute)
    return Entry(
        symbol="",
        preconditions=tuple(Precondition(**item) for item in fields.get("preconditions", ())),
        grid_divisor=tuple(fields.get("grid_divisor", (1, 1, 1))),
        block_divisor=tuple(fields.get("block_divisor", (1, 1, 1))),
        packing=tuple(fields.get("packing", (1, 1, 1))),
        takes_grid=fields.get("takes_grid", False),
    )


def general_symbol_of(specialised: ir.Operation) -> str:
    return str(ir.from_attribute(specialised.attributes[ENTRY]["kernel"]))


def update_entry(kernel: ir.Operation, entry: Entry) -> None:
    kernel.attributes[ENTRY] = entry_attribute(general_symbol_of(kernel), entry)


def known_size(kernel: ir.Operation, of: Literal["block", "grid"]) -> Dim3 | None:
    """The block or grid that `kernel` says it is always launched with."""
    name = f"known_{of}_size"
    size = ir.attribute(kernel, name) or ir.attribute(kernel, f"gpu.{name}")
    return (size[0], size[1], size[2]) if size else None


def read_kernel_specs(module: ir.Operation) -> list[KernelSpec]:
    """Specialised entries are preferred in the order in which they stand in the module."""
    specs = []
    for gpu_module in ir.gpu_modules(module):
        general, specialised = [], dict[str, list[Entry]]()
        for kernel in ir.kernels(gpu_module):
            if ENTRY in kernel.attributes:
                owner = general_symbol_of(kernel)
                specialised.setdefault(owner, []).append(read_entry(kernel))
            else:
                general.append(kernel)
        specs += [_read_spec(k, specialised.get(ir.symbol_name(k), [])) for k in general]
    return specs


def _read_spec(kernel: ir.Operation, specialised: list[Entry]) -> KernelSpec:
    signature = ir.attribute(kernel, SIGNATURE)
    if signature is None:
        raise ir.error(kernel, "this kernel was lowered without 'record-kernel-signatures'")
    return KernelSpec(
        module=ir.symbol_name(kernel.parent),
        name=signature["name"],
        parameters=tuple(describe_parameter(**item) for item in signature["parameters"]),
        entries=(*specialised, read_entry(kernel)),
        known_block=tuple(signature["block"]) if "block" in signature else None,
        known_grid=tuple(signature["grid"]) if "grid" in signature else None,
        bare_pointers=BARE_POINTERS in kernel.attributes,
        persistent=PERSISTENT in kernel.attributes,
    )


def describe_parameter(name: str, type: ir.Type, written: bool = True) -> Parameter:
    if not isinstance(type, ir.MemRefType):
        is_scalar = isinstance(type, ir.IntegerType | ir.IndexType | ir.FloatType)
        return Parameter(name, "scalar" if is_scalar else "other", str(type), str(type))
    strides, offset = None, 0
    if type != ir.MemRefType.get(type.shape, type.element_type, memory_space=type.memory_space):
        numbers, offset = type.get_strides_and_offset()
        strides = tuple(map(_static, numbers))
    shape = tuple(map(_static, type.shape))
    layout = str(type.element_type), shape, strides, _static(offset)
    return Parameter(name, "memref", str(type), *layout, written, ir.is_workgroup_memory(type))


def _static(number: Any) -> int | None:
    return None if number == ir.ShapedType.get_dynamic_size() else int(number)
