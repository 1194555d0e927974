"""When a launch takes a specialised entry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck.explain.blocks import Block, Sentence, Table
from lowerdeck.explain.report import Section
from lowerdeck.runtime.spec import Dim3, Entry, KernelSpec, Precondition

_LAUNCH_QUANTITIES = ("grid", "block", "extent", "threads")
_PER_ROW = 3
_PHRASES = {
    "base": "base address",
    "largest": "indices",
    "size": "size {axis}",
    "stride": "stride {axis}",
    "grid": "grid.{letter}",
    "block": "block.{letter}",
    "extent": "threads along {letter}",
}
_RELATIONS = {
    "multiple_of": "a multiple of",
    "equals": "=",
    "at_most": "<=",
    "at_least": ">=",
    "pays_from": ">=",
    "below": "<",
}


@dataclass(frozen=True)
class Condition:
    subject: str
    requirement: str


@dataclass(frozen=True)
class Conditions(Section):
    key = "launch"
    title = "Chosen when"

    conditions: Sequence[Condition]
    grid_divisor: Dim3
    block_divisor: Dim3

    def blocks(self) -> list[Block]:
        needs = defaultdict(list)
        for condition in self.conditions:
            needs[condition.subject].append(condition.requirement)
        rows = [
            (subject if start == 0 else "", ", ".join(found[start : start + _PER_ROW]))
            for subject, found in needs.items()
            for start in range(0, len(found), _PER_ROW)
        ]
        blocks: list[Block] = [Table(("of", "requires"), rows)]
        for what, divisor in (("grid", self.grid_divisor), ("block", self.block_divisor)):
            if divisor != (1, 1, 1):
                blocks.append(
                    Sentence(f"The {what} is divided by {' x '.join(map(str, divisor))}.")
                )
        return blocks


def describe_conditions(kernel: KernelSpec, entry: Entry) -> Conditions:
    conditions = [_describe(kernel, precondition) for precondition in entry.preconditions]
    return Conditions(conditions, entry.grid_divisor, entry.block_divisor)


def _describe(kernel: KernelSpec, condition: Precondition) -> Condition:
    quantity, axis = condition.quantity, condition.axis
    phrase = _PHRASES.get(quantity, quantity).format(axis=axis, letter="xyz"[axis : axis + 1])
    requirement = f"{phrase} {_RELATIONS[condition.relation]} {condition.bound}"
    if quantity in _LAUNCH_QUANTITIES:
        return Condition("launch", requirement)
    name = kernel.parameters[condition.argument].name
    return Condition(f"%{name}", "no overlap" if quantity == "overlaps" else requirement)
