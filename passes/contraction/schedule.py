"""The choices that shape a contraction's kernel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from lowerdeck.passes.options import Configurable, option


def _choice(help: str) -> Any:
    """An option whose default depends on the contraction, so that it is always printed."""
    return field(metadata={"help": help})


@dataclass(frozen=True)
class Schedule(Configurable):
    """How a contraction is split among blocks and subgroups, and how its operands reach them."""

    name = "contraction"

    instruction: str = _choice("The matrix instruction: wgmma, mma, mfma, wmma or fma.")
    copies: str = _choice("What fills workgroup memory: tma, async or registers.")
    tile_m: int = _choice("The rows of the result that a block computes at a time.")
    tile_n: int = _choice("The columns of the result that a block computes at a time.")
    tile_k: int = _choice("The summed elements in one step of the pipeline.")
    subgroups_m: int = _choice("The subgroups that share a tile's rows.")
    subgroups_n: int = _choice("The subgroups that share a tile's columns.")
    stages: int = _choice("The steps that workgroup memory holds.")
    splits: int = _choice("The parts of each sum. Above 1, a second kernel adds them in order.")
    band: int = _choice("The rows of tiles that run together and share columns in the cache.")
    blocks: int = _choice("With tma, the most blocks to launch: each takes tile after tile.")
    cluster: int = _choice(
        "With tma, the blocks one above another that share each copy of columns."
    )
    tf32: bool = option(False, "Let tensor cores multiply f32, keeping 10 bits of mantissa.")

    @property
    def subgroups(self) -> int:
        return self.subgroups_m * self.subgroups_n

    @property
    def subgroup_tile(self) -> tuple[int, int]:
        return self.tile_m // self.subgroups_m, self.tile_n // self.subgroups_n
