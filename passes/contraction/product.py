"""A contraction seen as a batch of matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.contraction.problem import Contraction, Operand
from lowerdeck.targets import Target

CHUNK_BYTES = 16
"""Operands are copied in aligned chunks of this size."""

SCALES = {"large": (4096, 4), "medium": (1024, 1), "small": (256, 1), "tiny": (64, 1)}
"""Guesses at a dynamic size: for the innermost loop of a group, and for any other loop."""


@dataclass(frozen=True)
class Side:
    """One operand. Its `free` loops, which the other lacks, are the result's rows or columns."""

    operand: Operand
    free: tuple[int, ...]
    inner_depth: int
    """The innermost summed loop."""
    may_be_transposed: bool

    @property
    def depth_major(self) -> bool:
        """Whether chunks run along the summed loop. They do if the operand must be permuted."""
        ends_in_free = self.operand.own_dimension(self.free[-1]) == len(self.operand.indices) - 1
        return not (ends_in_free and self.may_be_transposed)

    @property
    def along(self) -> int:
        """The loop that a chunk runs along."""
        return self.inner_depth if self.depth_major else self.free[-1]


@dataclass(frozen=True)
class Product:
    """Groups of loops, outermost first. The outputs' last loop is a column, if not a batch."""

    problem: Contraction
    batch: tuple[int, ...]
    depth: tuple[int, ...]
    lhs: Side
    rhs: Side
    is_tf32: bool
    """Whether f32 operands go to the tensor cores, which cannot transpose them."""
    scale: str = "large"
    """Which of `SCALES` to expect of the dynamic sizes."""

    @classmethod
    def of(cls, problem: Contraction, target: Target, allow_tf32: bool) -> Product | None:
        """None if `problem` has no rows, no columns or no summed loop that chunks can follow."""
        lhs, rhs = problem.lhs, problem.rhs
        parallel = problem.outputs[0].loops
        rows = [loop for loop in parallel if loop in lhs.loops and loop not in rhs.loops]
        columns = [loop for loop in parallel if loop in rhs.loops and loop not in lhs.loops]
        depth = [loop for loop in range(len(problem.sizes)) if loop not in parallel]
        inner = _inner_depth(problem, depth)
        if not rows or not columns or inner is None:
            return None
        if parallel[-1] in rows:
            lhs, rhs, rows, columns = rhs, lhs, columns, rows
        rows.sort(key=lambda loop: loop in lhs.indices[-1])
        depth.sort(key=lambda loop: loop == inner)
        batch = tuple(loop for loop in parallel if loop not in (*rows, *columns))
        is_f32 = str(problem.element) == str(problem.accumulator) == "f32"
        is_tf32 = allow_tf32 and is_f32 and target.has("mma_sync")
        left = Side(lhs, tuple(rows), inner, may_be_transposed=not is_tf32)
        right = Side(rhs, tuple(columns), inner, may_be_transposed=not is_tf32)
        return cls(problem, batch, tuple(depth), left, right, is_tf32)

    @property
    def is_static(self) -> bool:
        return all(Index(size).static is not None for size in self.problem.sizes)

    @property
    def nominal_sizes(self) -> list[int]:
        """The size of each loop, with a guess for the dynamic ones."""
        innermost = self.lhs.free[-1], self.rhs.free[-1], self.depth[-1]
        inner, outer = SCALES[self.scale]
        sizes = (Index(size).static for size in self.problem.sizes)
        return [
            (inner if loop in innermost else outer) if size is None else max(size, 1)
            for loop, size in enumerate(sizes)
        ]

    @property
    def element_bytes(self) -> int:
        return element_bytes(self.problem.element)

    @property
    def chunk(self) -> int:
        """The elements of a chunk."""
        return CHUNK_BYTES // self.element_bytes


def _inner_depth(problem: Contraction, depth: Sequence[int]) -> int | None:
    """Prefers a loop that is contiguous in the operands already, and then a long one."""
    operands = problem.lhs, problem.rhs

    def merit(loop: int) -> tuple[int, float]:
        size = Index(problem.sizes[loop]).static
        contiguous = sum(loop in operand.indices[-1] for operand in operands)
        return contiguous, float("inf") if size is None else size

    usable = [loop for loop in depth if all(o.own_dimension(loop) is not None for o in operands)]
    return max(usable, key=merit, default=None)
