"""What the code generator gave an entry."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck.explain.blocks import Block, Sentence
from lowerdeck.explain.report import Section


@dataclass(frozen=True)
class Registers(Section):
    """The numbers are None where `unavailable` says why."""

    key = "resources"
    title = "Registers"

    registers: int | None = None
    scalar_registers: int | None = None
    spill_bytes: int | None = None
    private_bytes: int | None = None
    unavailable: str | None = None

    def blocks(self) -> list[Block]:
        if self.unavailable:
            return [Sentence(f"Not known: {self.unavailable}.")]
        parts = [f"{self.registers} registers a thread"]
        if self.scalar_registers:
            parts.append(f"{self.scalar_registers} scalar registers")
        parts.append(f"{self.spill_bytes} bytes of spills" if self.spill_bytes else "no spills")
        if self.private_bytes:
            parts.append(f"{self.private_bytes} bytes of stack")
        return [Sentence(f"{', '.join(parts)}.")]
