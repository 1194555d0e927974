"""The matrix instructions that a schedule can name, fastest first."""

from __future__ import annotations

from lowerdeck.passes.contraction.instructions.base import Instruction
from lowerdeck.passes.contraction.instructions.lane_fed import Fma, Mfma, Wmma
from lowerdeck.passes.contraction.instructions.swizzle_fed import MmaSync, Wgmma

INSTRUCTIONS: dict[str, type[Instruction]] = {
    kind.name: kind for kind in (Wgmma, MmaSync, Mfma, Wmma, Fma)
}
