"""A thread's place in its block, from constants where the kernel states its block size."""

from __future__ import annotations

from dataclasses import dataclass
from math import prod

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.ir.launch_shape import LaunchBounds

_AXES = "xyz"


def _index(name: str, axis: str) -> ir.Value:
    return build.cast("index_cast", build.gpu_index(name, axis), build.int_type(32))


@dataclass(frozen=True)
class BlockShape:
    """Builds `i32` values. Subgroups are runs of consecutive threads, x fastest."""

    known: list[int] | None
    subgroup_size: int

    @classmethod
    def around(cls, op: ir.Operation, subgroup_size: int) -> BlockShape:
        return cls(LaunchBounds.of(ir.ancestor(op, *ir.FUNCTIONS)).block, subgroup_size)

    @property
    def known_subgroups(self) -> int | None:
        return None if self.known is None else -(-prod(self.known) // self.subgroup_size)

    @property
    def has_only_full_subgroups(self) -> bool:
        return self.known is not None and prod(self.known) % self.subgroup_size == 0

    def threads(self) -> ir.Value:
        x, y, z = map(self._size, range(len(_AXES)))
        return build.arith("muli", build.arith("muli", x, y), z)

    def thread(self) -> ir.Value:
        if self.known is not None and self.known[1:] == [1, 1]:
            return _index("thread_id", "x")
        x, y, z = (_index("thread_id", axis) for axis in _AXES)
        row = build.arith("addi", build.arith("muli", z, self._size(1)), y)
        return build.arith("addi", build.arith("muli", row, self._size(0)), x)

    def subgroups(self) -> ir.Value:
        rounded_up = build.arith("addi", self.threads(), self.subgroup_size - 1)
        return build.arith("divui", rounded_up, self.subgroup_size)

    def subgroup(self) -> ir.Value:
        return build.arith("divui", self.thread(), self.subgroup_size)

    def lanes(self) -> ir.Value:
        """How many lanes this thread's subgroup has: the last one may be short."""
        earlier = build.arith("muli", self.subgroup(), self.subgroup_size)
        remaining = build.arith("subi", self.threads(), earlier)
        return build.arith("minui", remaining, self.subgroup_size)

    def _size(self, axis: int) -> ir.Value:
        if self.known is None:
            return _index("block_dim", _AXES[axis])
        return build.constant(self.known[axis], build.int_type(32))
