"""Finds the branches and loops that a region's `cf` ops spell out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from lowerdeck import ir

END = "the end of the region"
Place: TypeAlias = "ir.Block | str"

_MAX_STEPS = 128
_JUMPS = ("cf.br", "cf.cond_br")
_ENDS = ("gpu.return", "scf.yield")


class Straight(NamedTuple):
    block: ir.Block


class Branch(NamedTuple):
    """`block`, then one of `sides`, which meet again at `join`."""

    block: ir.Block
    sides: list[list[Step]]
    join: Place


class Loop(NamedTuple):
    """`block`, and for as long as it takes the successor `side`, `body` and `block` again."""

    block: ir.Block
    side: int
    body: list[Step]


Step: TypeAlias = Straight | Branch | Loop


class NotNestedError(Exception):
    """The message says why."""


class Nesting:
    """A block that two branches share appears in both, and in `repeated`."""

    def __init__(self, region: ir.Region) -> None:
        self._successors = {block: _successors(block) for block in region.blocks}
        self._visited: list[ir.Block] = []
        self.repeated: list[ir.Block] = []
        self.steps = self._sequence(region.blocks[0], END, frozenset())

    def _sequence(self, block: Place, until: Place, headers: frozenset[Place]) -> list[Step]:
        steps: list[Step] = []
        while block != until:
            if block is END or block in headers:
                raise NotNestedError("a loop is left in the middle")
            self._visit(block)
            successors = self._successors[block]
            back = [block in self._reached([successor], headers) for successor in successors]
            if any(back):
                if all(back):
                    raise NotNestedError("a loop is not left from its first block alone")
                side = back.index(True)
                body = self._sequence(successors[side], block, headers | {block})
                steps.append(Loop(block, side, body))
                block = successors[1 - side]
            elif len(successors) == 1:
                steps.append(Straight(block))
                block = successors[0]
            else:
                join = self._join(successors, until, headers)
                sides = [self._sequence(successor, join, headers) for successor in successors]
                steps.append(Branch(block, sides, join))
                block = join
        return steps

    def _visit(self, block: ir.Block) -> None:
        if len(self._visited) == _MAX_STEPS:
            raise NotNestedError(f"it would take more than {_MAX_STEPS} blocks")
        if block in self._visited:
            self.repeated.append(block)
        self._visited.append(block)

    def _join(self, starts: list[Place], until: Place, headers: frozenset[Place]) -> Place:
        """The first place that every path from `starts` to `until` passes."""
        stops = headers | {until}
        for candidate in self._reached(starts, stops):
            if until not in self._reached(starts, stops | {candidate}):
                return candidate
        return until

    def _reached(self, starts: Iterable[Place], stops: frozenset[Place]) -> dict[Place, None]:
        """Nearest first. Paths end at `stops`, which are included."""
        order = list(reached := dict.fromkeys(starts))
        for place in order:
            if place is not END and place not in stops:
                for successor in self._successors[place]:
                    if successor not in reached:
                        reached[successor] = None
                        order.append(successor)
        return reached


def _successors(block: ir.Block) -> list[Place]:
    end = ir.terminator(block)
    if end.name not in (*_JUMPS, *_ENDS):
        raise NotNestedError(f"a block ends in {end.name}")
    return list(end.successors) or [END]
