"""The contents of constants that the bindings cannot look into."""

from __future__ import annotations

import re
from typing import Any

from lowerdeck import ir

_DENSE = re.compile(r"dense<[^>]*>")
_BLOB = re.compile(r'"0x\w{8}(\w*)"')


def is_resource(attribute: object) -> bool:
    return str(attribute).startswith("dense_resource")


def resource_bytes(attribute: ir.Attribute) -> bytes | None:
    """What a `dense_resource` holds; None if that was elided.

    Its bytes are printed only after a top-level op, behind four that give their alignment.
    """
    holder = ir.Module.create(ir.Location.unknown(attribute.context)).operation
    holder.attributes["lowerdeck.resource"] = attribute
    blob = _BLOB.search(ir.to_text(holder))
    return bytes.fromhex(blob[1]) if blob else None


def elements_of(op: ir.Operation, name: str) -> Any:
    """The attribute `name`, or None. Dense complex numbers, which bindings refuse, come as text."""
    if name not in op.attributes:
        return None
    try:
        return op.attributes[name]
    except (TypeError, RuntimeError):
        return _DENSE.findall(ir.to_text(op))[0]
