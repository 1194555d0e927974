"""Works around a fault of `ptxas` and of the driver's compiler, seen in CUDA 13.0.

A store that is narrower than its register should keep the low bits. If a floating-point
instruction wrote that register, they convert its value to an integer instead. LLVM makes such
stores while selecting instructions, so only the assembly can be mended. A copy loses the type,
and costs no instruction.
"""

from __future__ import annotations

import re

_REGISTER_BITS = {"%rs": 16, "%r": 32, "%rd": 64}
_REGISTER = re.compile(r"(%r[sd]?)\d+")
_STORE = re.compile(r"^\t(st\.\S*\.[bus](8|16|32)\s+\[[^\]]*\], )(.*);$", re.M)
_FLOAT_INSTRUCTION = re.compile(r"^\s*\S+\.b?f(?:16|32|64)\S*\s(.*);$", re.M)


def guard_narrow_stores(ptx: str) -> str:
    if not any(map(_wider_registers, _STORE.finditer(ptx))):
        return ptx
    operands = " ".join(_FLOAT_INSTRUCTION.findall(ptx))
    floats = {register[0] for register in _REGISTER.finditer(operands)}

    def guarded(store: re.Match[str]) -> str:
        risky = {name: bits for name, bits in _wider_registers(store).items() if name in floats}
        if not risky:
            return store[0]
        copies = "".join(
            f".reg .b{bits} {name}_bits; mov.b{bits} {name}_bits, {name}; "
            for name, bits in risky.items()
        )
        stored = _REGISTER.sub(lambda found: found[0] + "_bits" * (found[0] in risky), store[3])
        return f"\t{{ {copies}{store[1]}{stored}; }}"

    return _STORE.sub(guarded, ptx)


def _wider_registers(store: re.Match[str]) -> dict[str, int]:
    widths = {found[0]: _REGISTER_BITS[found[1]] for found in _REGISTER.finditer(store[3])}
    return {name: bits for name, bits in widths.items() if bits > int(store[2])}
