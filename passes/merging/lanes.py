"""The lanes of a merged thread, and which of them are active."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple, TypeAlias, TypeVar

from lowerdeck import ir
from lowerdeck.analysis.lane_variance import Axes
from lowerdeck.ir import build
from lowerdeck.passes.merging.plan import MergePlan

Column: TypeAlias = "Sequence[ir.Value]"
"""One value for each lane. Lanes that are known to agree hold the very same value."""

Groups: TypeAlias = "list[list[int]]"
_Key = TypeVar("_Key", bound=Hashable)


def group_by(keys: Iterable[_Key]) -> dict[_Key, list[int]]:
    """The lanes that have each key."""
    groups: dict[_Key, list[int]] = {}
    for lane, key in enumerate(keys):
        groups.setdefault(key, []).append(lane)
    return groups


def is_uniform(column: Column) -> bool:
    return len(set(column)) == 1


def combine(name: str, values: Iterable[ir.Value]) -> ir.Value:
    """The distinct `values`, reduced with an idempotent op of the arith dialect."""
    return reduce(lambda a, b: build.arith(name, a, b), dict.fromkeys(values))


class Lanes:
    """Each lane has six coordinates: along the threads' x, y and z, then the blocks'."""

    def __init__(self, plan: MergePlan) -> None:
        slowest_first = [range(count) for count in reversed((*plan.threads, *plan.blocks))]
        self.coordinates = [place[::-1] for place in product(*slowest_first)]
        self.count = len(self.coordinates)

    def groups(self, axes: Axes) -> Groups:
        """The lanes that differ along none of `axes`."""
        chosen = [axis for axis in range(6) if axes >> axis & 1]
        keys = (tuple(place[axis] for axis in chosen) for place in self.coordinates)
        return list(group_by(keys).values())

    def spread(self, groups: Iterable[Sequence[int]], values: Iterable[ir.Value]) -> Column:
        """The column in which each group of lanes holds one of `values`."""
        column = [None] * self.count
        for group, value in zip(groups, values, strict=False):
            for lane in group:
                column[lane] = value
        return column


class Mask(NamedTuple):
    """Says which lanes run the code at hand. The others may hold poison."""

    active: Column
    has_active_lane: bool
    """Whether the code is skipped when no lane is active."""

    def guard(self, lanes: Sequence[int]) -> ir.Value | None:
        """Whether one of `lanes` is active, or None if that is certain."""
        flags = dict.fromkeys(self.active[lane] for lane in lanes)
        if self.has_active_lane and len(flags) == len(set(self.active)):
            return None
        return combine("ori", flags)


def restrict(mask: Mask | None, conditions: Column, *, holds: bool = True) -> Column:
    """The lanes of `mask` in which `conditions` are as `holds` says."""
    pairs = list(zip(mask.active if mask else [None] * len(conditions), conditions, strict=True))
    made = {}
    for active, condition in dict.fromkeys(pairs):
        flag = condition if holds else build.arith("xori", condition, 1)
        # Unlike an `and`, a select keeps the poison of an inactive lane out.
        made[active, condition] = flag if active is None else build.select(active, flag, 0)
    return [made[pair] for pair in pairs]


def select(conditions: Column, if_true: Column, if_false: Column) -> Column:
    triples = list(zip(conditions, if_true, if_false, strict=True))
    made = {triple: build.select(*triple) for triple in dict.fromkeys(triples)}
    return [made[triple] for triple in triples]


def poison(types: Iterable[ir.Type]) -> list[ir.Value]:
    return [build.value("ub.poison", [], type_) for type_ in types]
