"""What a kernel states about the shape of its launches."""

from __future__ import annotations

from typing import NamedTuple

from lowerdeck import ir

MAX_THREADS = "lowerdeck.max_threads"
"""The most threads that a kernel's blocks have. Its registers are limited so that they fit."""
MIN_BLOCKS = "lowerdeck.min_blocks"
"""How many blocks need to fit on one unit. The registers that this leaves may be used freely."""

_EXACT_BLOCK = (
    "known_block_size",
    "gpu.known_block_size",
    "nvvm.reqntid",
    "rocdl.reqd_work_group_size",
)


class LaunchBounds(NamedTuple):
    block: list[int] | None
    max_threads: int | None
    min_blocks: int | None = None

    @classmethod
    def of(cls, function: ir.Operation) -> LaunchBounds:
        stated = (ir.attribute(function, name) for name in _EXACT_BLOCK)
        block = next(filter(None, stated), None)
        return cls(block, ir.attribute(function, MAX_THREADS), ir.attribute(function, MIN_BLOCKS))
