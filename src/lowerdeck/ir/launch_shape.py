"""What a kernel states about the shape of its launches."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir

MAX_THREADS = "lowerdeck.max_threads"
"""The most threads that a kernel's blocks have. Its registers are limited so that they fit."""


@dataclass(frozen=True)
class LaunchBounds:
    block: list[int] | None
    max_threads: int | None

    @classmethod
    def of(cls, function: ir.Operation) -> LaunchBounds:
        # Only `gpu.func` has an attribute of its own; other functions take the dialect's.
        block = ir.attribute(function, "known_block_size")
        block = block or ir.attribute(function, "gpu.known_block_size")
        return cls(block, ir.attribute(function, MAX_THREADS))
