"""When a launch takes a specialised entry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck.explain.blocks import Block, Sentence, Table
from lowerdeck.explain.report import Section
from lowerdeck.runtime.spec import Dim3, Entry, KernelSpec, Precondition

_LAUNCH_QUANTITIES = ("grid", "block", "extent", "threads")
_WITH_AXIS = ("size", "stride")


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
        rows = [(subject, ", ".join(found)) for subject, found in needs.items()]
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
    quantity: str = condition.quantity
    relation = f"{condition.relation.replace('_', ' ')} {condition.bound}"
    if quantity in _LAUNCH_QUANTITIES:
        axis = "" if quantity == "threads" else f" {'xyz'[condition.axis]}"
        return Condition("the launch", f"{quantity}{axis} {relation}")
    subject = f"%{kernel.parameters[condition.argument].name}"
    if quantity == "overlaps":
        return Condition(subject, "no overlap")
    axis = f" {condition.axis}" if quantity in _WITH_AXIS else ""
    return Condition(subject, f"{quantity}{axis} {relation}")
