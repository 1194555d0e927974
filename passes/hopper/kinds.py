"""Tells nvgpu's types apart. Every compile asks, so this imports none of the lowering."""

from __future__ import annotations

from lowerdeck import ir


def type_kind(type_: ir.Type) -> str | None:
    """The name of a type within the nvgpu dialect."""
    if type(type_) is not ir.Type:  # Builtin types have classes of their own.
        return None
    name = str(type_).partition("<")[0]
    return name.removeprefix("!nvgpu.") if name.startswith("!nvgpu.") else None


def is_tensor_map(type_: ir.Type) -> bool:
    return type_kind(type_) == "tensormap.descriptor"
