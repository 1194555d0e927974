"""How many blocks of an entry fit on one multiprocessor or compute unit, and what stops more."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from lowerdeck.analysis.shared_memory.allocator import align_up
from lowerdeck.explain.blocks import Block, Sentence, count
from lowerdeck.explain.report import Section
from lowerdeck.targets import Target

_SCHEDULERS_PER_UNIT = 4
"""Each has its own register file, so a subgroup's registers must fit in a quarter of the unit's."""


@dataclass(frozen=True)
class Occupancy(Section):
    key = "occupancy"
    title = "Occupancy"

    percent: float
    blocks_per_unit: int
    threads_per_block: int
    block_is_assumed: bool
    shared_bytes_per_block: int
    blocks_allowed_by: Mapping[str, int]

    def blocks(self) -> list[Block]:
        allowed = self.blocks_allowed_by
        limits = " and ".join(name for name in allowed if allowed[name] == self.blocks_per_unit)
        text = (
            f"{self.percent:.0f}%: {count(self.blocks_per_unit, 'block')} of "
            f"{count(self.threads_per_block, 'thread')} on each unit, limited by {limits}."
        )
        if self.block_is_assumed:
            text += " The block size is a guess: give it with --block."
        return [Sentence(text)]


def estimate_occupancy(
    target: Target, threads: int, registers: int | None, shared_bytes: int, *, assumed: bool = False
) -> Occupancy:
    """Registers are left out of account where their number is not known."""
    subgroups = align_up(threads, target.subgroup_size) // target.subgroup_size
    slots = target.max_threads_per_unit // target.subgroup_size
    allowed = {"threads": slots // subgroups, "block slots": target.max_blocks_per_unit}
    if registers:
        per_subgroup = align_up(registers, target.register_granule) * target.subgroup_size
        per_scheduler = target.registers_per_unit // _SCHEDULERS_PER_UNIT // per_subgroup
        allowed["registers"] = per_scheduler * _SCHEDULERS_PER_UNIT // subgroups
    if shared_bytes:
        per_block = align_up(shared_bytes + target.reserved_shared_bytes, target.shared_granule)
        fits = shared_bytes <= target.max_shared_bytes
        allowed["shared memory"] = target.shared_bytes_per_unit // per_block if fits else 0
    blocks = min(allowed.values())
    percent = round(100 * blocks * subgroups / slots, 2)
    return Occupancy(percent, blocks, threads, assumed, shared_bytes, allowed)
