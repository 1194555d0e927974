"""What an entry takes of the chip, as its assembler or code object says."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Resources:
    registers: int
    """Vector registers of one thread, accumulation registers included."""
    spill_bytes: int
    private_bytes: int
    """The stack frame, or scratch memory, of one thread."""
    static_shared_bytes: int
    """Workgroup memory outside the dynamic pool."""
    scalar_registers: int = 0
