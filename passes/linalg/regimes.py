"""The ranges of a dynamic size that get a kernel of their own, which host code chooses."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.passes.codegen.addresses import Condition, all_of, is_equal
from lowerdeck.passes.codegen.index import Index, product
from lowerdeck.passes.linalg.defaults import Plan, can_split
from lowerdeck.passes.linalg.expr import Loop
from lowerdeck.passes.linalg.schedules import Columns, Overrides, Rows, Vectorized

_SHORT_ROWS = Overrides.parse("rows{vector=1 lanes=8 unroll=4 split=1}")
_MEDIUM_ROWS = Overrides.parse("rows{lanes=32 unroll=2 split=1}")
_LONG_CHAINS = Overrides.parse("rows{lanes=1024 unroll=2}")
_FEW_COLUMNS = Overrides.parse("columns{threads=256 vector=1 lanes=64}")


@dataclass(frozen=True)
class Regime:
    overrides: Overrides
    loops: tuple[Loop, ...]
    above: int | None = None
    below: int | None = None
    """Bounds on the steps of `loops` together."""

    def holds(self, plan: Plan) -> ir.Value:
        """The `i1` that says whether `plan`, made with these overrides, is the one to run."""
        steps = product(loop.size for loop in self.loops)
        conditions = [has_whole_vectors(plan)]
        if self.above is not None:
            conditions.append(Index(self.above).below(steps))
        if self.below is not None:
            conditions.append(steps.below(self.below))
        return all_of(conditions)


def regimes_of(plan: Plan) -> list[Regime]:
    """Where `plan`, which takes each dynamic size to be a few thousand, would do badly."""
    nest, schedule = plan.nest, plan.schedule
    if isinstance(schedule, Rows) and _is_dynamic(nest.reduced):
        short = Regime(_SHORT_ROWS, nest.reduced, below=256)
        if can_split(nest):
            return [short, Regime(_MEDIUM_ROWS, nest.reduced, below=384 * schedule.vector)]
        # A chain reads its row again, so the rows in flight must fit the cache.
        medium = Regime(_MEDIUM_ROWS, nest.reduced, below=192 * schedule.vector)
        return [short, medium, Regime(_LONG_CHAINS, nest.reduced, above=2047 * schedule.vector)]
    if isinstance(schedule, Columns) and _is_dynamic(nest.parallel):
        return [Regime(_FEW_COLUMNS, nest.parallel, below=32)]
    return []


def has_whole_vectors(plan: Plan) -> Condition:
    width = plan.schedule.vector if isinstance(plan.schedule, Vectorized) else 1
    return all_of(is_equal(loop.size % width, 0) for loop in plan.vector_loops)


def _is_dynamic(loops: tuple[Loop, ...]) -> bool:
    return any(loop.size.static is None for loop in loops)
