"""The schedule of a kernel that was generated from linalg."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.explain.blocks import Block, Sentence
from lowerdeck.explain.report import Section
from lowerdeck.passes.codegen.kernel import SCHEDULE


@dataclass(frozen=True)
class Schedule(Section):
    key = "schedule"
    title = "Schedule"

    text: str
    """As `--schedule` takes it."""

    def blocks(self) -> list[Block]:
        return [Sentence(self.text)]


def describe_schedule(kernel: ir.Operation) -> Schedule | None:
    text = ir.attribute(kernel, SCHEDULE)
    return None if text is None else Schedule(str(text))
