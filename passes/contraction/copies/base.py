"""What the schedule needs to know of a copy engine."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.contraction.axes import Axis
from lowerdeck.passes.contraction.instructions.base import Instruction, Piece
from lowerdeck.passes.contraction.problem import Operand
from lowerdeck.passes.contraction.product import Side
from lowerdeck.passes.contraction.tiles import Tile, TileLayout
from lowerdeck.passes.contraction.tiling import Tiling, Work
from lowerdeck.targets import Feature, Target

Finish = Callable[[Work, Sequence[Piece]], None]
"""Stores a finished tile."""


class Feed(NamedTuple):
    """An operand on its way from global memory into a ring of tiles."""

    side: Side
    operand: Operand
    """The side's operand, or its packed copy."""
    source: ir.Value
    """The kernel's form of what `CopyEngine.source` gave."""
    free: Axis
    layout: TileLayout
    ring: ir.Value

    def tile(self, stage: Index) -> Tile:
        return Tile(self.layout, self.ring, stage * self.layout.size)


@dataclass(frozen=True)
class CopyEngine(ABC):
    """Runs the pipeline: fills the stages ahead of the instruction that empties them."""

    instruction: Instruction

    name: ClassVar[str]
    needs: ClassVar[Feature | None]
    clusters: ClassVar[tuple[int, ...]] = (1,)
    """How many blocks can share a copy."""

    @classmethod
    def is_on(cls, target: Target) -> bool:
        return cls.needs is None or target.has(cls.needs)

    @property
    @abstractmethod
    def fewest_stages(self) -> int: ...

    @property
    @abstractmethod
    def most_stages(self) -> int:
        """More gain nothing, and may keep another block off the unit."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """Why the engine cannot follow the schedule."""

    @property
    def slowdown(self) -> float:
        """How much longer a step takes than if copies cost nothing. It only ranks schedules."""
        return 1.0

    @property
    def threads(self) -> int:
        return self.instruction.threads

    def blocks(self, tiles: Index) -> Index:
        return tiles

    def source(self, side: Side, operand: Operand, layout: TileLayout) -> ir.Value:
        """The host value that the kernel reads `operand` through."""
        return operand.memref

    @abstractmethod
    def synchronize_subgroup(self) -> None:
        """Orders a subgroup's accesses to workgroup memory, while a tile is being finished."""

    @abstractmethod
    def run(self, kernel: Kernel, tiling: Tiling, feeds: Sequence[Feed], finish: Finish) -> None:
        """Builds the body of the kernel."""


def next_stage(stage: ir.Value, stages: int) -> tuple[ir.Value, ir.Value]:
    """The stage after `stage` in the ring, and whether that starts a new round."""
    wraps = build.compare("eq", stage, stages - 1)
    return build.select(wraps, 0, build.arith("addi", stage, 1)), wraps
