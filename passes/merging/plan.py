"""How the threads of one entry are merged, and how that changes its launch."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from math import gcd, prod
from typing import Any

from lowerdeck import ir
from lowerdeck.runtime.spec import Dim3, Entry

MERGE = "lowerdeck.merge"
"""On an entry whose threads are yet to be merged."""

ONES: Dim3 = (1, 1, 1)


def dim3(numbers: Iterable[int]) -> Dim3:
    x, y, z = numbers
    return x, y, z


@dataclass(frozen=True)
class MergePlan:
    threads: Dim3 = ONES
    """How many neighbouring threads become one."""
    blocks: Dim3 = ONES
    """How many neighbouring blocks become one: each thread stands for its like in all of them."""
    spacing: int = 1
    """Along x, how far apart the merged threads are. A subgroup's width keeps scalars coalesced."""
    packing: Dim3 = ONES
    """How many of the smaller blocks are launched as one."""
    one_path: bool = False
    """No fast path for when all lanes are active: loads are clamped to their array instead."""

    @classmethod
    def read(cls, entry: ir.Operation) -> MergePlan:
        fields = ir.attribute(entry, MERGE)
        with suppress(AttributeError, TypeError, ValueError):
            given: dict[str, Any] = {
                k: dim3(n) if isinstance(n, list) else n for k, n in fields.items()
            }
            plan = cls(**given)
            numbers = (*plan.threads, *plan.blocks, *plan.packing, plan.spacing)
            if all(isinstance(number, int) and number > 0 for number in numbers):
                return plan
        raise ir.error(entry, f"{MERGE} takes positive numbers, as in {{threads = [4, 1, 1]}}")

    def write(self, entry: ir.Operation) -> None:
        entry.attributes[MERGE] = ir.to_attribute(asdict(self))

    @property
    def lanes(self) -> int:
        return prod(self.threads) * prod(self.blocks)

    @property
    def merges_neighbours(self) -> bool:
        """Whether some lanes are side by side along x, so that their accesses may combine."""
        return self.threads[0] > 1 and self.spacing == 1

    @property
    def may_pack_rows(self) -> bool:
        """Whether the launcher may trade the packing along x for packing along y."""
        return self.packing[0] > 1 and self.packing[1] == 1

    def spacing_along(self, axis: int) -> int:
        return self.spacing if axis == 0 else 1

    def block_divisor(self, block_multiple: Dim3) -> Dim3:
        """The part of `threads` that is found within one block. The rest spans blocks."""
        return dim3(
            gcd(self.threads[axis], block_multiple[axis] // self.spacing_along(axis))
            for axis in range(3)
        )

    def keeps_blocks_apart(self, block_multiple: Dim3) -> bool:
        """Whether each launched block holds whole blocks of the author's, as barriers need."""
        is_exact = self.block_divisor(block_multiple) == self.threads
        return is_exact and self.packing == ONES

    def grid_divisor(self, block_multiple: Dim3) -> Dim3:
        within = self.block_divisor(block_multiple)
        return dim3(self.threads[axis] // within[axis] * self.blocks[axis] for axis in range(3))

    def applied_to(self, entry: Entry, block_multiple: Dim3) -> Entry:
        return replace(
            entry,
            block_divisor=self.block_divisor(block_multiple),
            grid_divisor=self.grid_divisor(block_multiple),
            packing=self.packing,
            takes_grid=True,
        )
