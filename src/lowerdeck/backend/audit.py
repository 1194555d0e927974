"""The last check on emitted code: no undefined symbol, and no unreported workgroup memory."""

from __future__ import annotations

import re
from collections.abc import Mapping

from lowerdeck import ir

_DRIVER_FUNCTIONS = {"vprintf", "__assertfail"}

_PTX_EXTERNAL = re.compile(
    r"^\.extern \.(?:func(?: +\([^)]*\))?|(?:global|const) .*) +([\w$]+)", re.M
)
_PTX_STATIC_SHARED = re.compile(
    r"^\s*(?:\.visible |\.weak )?\.shared .* ([\w$]+)(?:\[\d+\])?;", re.M
)


def audit_ptx(ptx: str, members: Mapping[str, ir.Operation]) -> None:
    """`members` are the functions and globals that `ptx` was generated from."""
    _refuse_undefined(sorted(set(_PTX_EXTERNAL.findall(ptx)) - _DRIVER_FUNCTIONS), members)
    if ".shared ." in ptx:
        _refuse_static_shared(_PTX_STATIC_SHARED.findall(ptx), members)


def audit_hsaco(image: bytes, members: Mapping[str, ir.Operation]) -> None:
    from lowerdeck.backend.hsaco import CodeObject

    code = CodeObject(image)
    _refuse_undefined(code.undefined_symbols(), members)
    emitted = code.resources()
    # LLVM silently drops a function that needs a feature that the chip lacks.
    for name, op in members.items():
        if ir.is_kernel(op) and name not in emitted:
            raise ir.error(op, f"the code generator produced no code for {name!r}")
    _refuse_static_shared([name for name in emitted if emitted[name].static_shared_bytes], members)


def _refuse_undefined(symbols: list[str], members: Mapping[str, ir.Operation]) -> None:
    if symbols:
        message = f"the device code needs {symbols[0]!r}, which nothing defines"
        raise ir.error(members.get(symbols[0]), message)


def _refuse_static_shared(symbols: list[str], members: Mapping[str, ir.Operation]) -> None:
    if symbols:
        message = f"{symbols[0]!r} takes workgroup memory that is not in the kernel's memory plan"
        raise ir.error(members.get(symbols[0]), message)
