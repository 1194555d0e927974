"""What the passes said they did, or why they declined."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck.errors import SourceLocation
from lowerdeck.explain.blocks import Block, Table, line_of
from lowerdeck.explain.report import Section


@dataclass(frozen=True)
class Remark:
    pass_name: str
    location: SourceLocation | None
    message: str


@dataclass(frozen=True)
class Remarks(Section):
    key = "passes"
    title = "Remarks of the passes"

    remarks: Sequence[Remark]

    def blocks(self) -> list[Block]:
        rows = [(line_of(item.location), item.pass_name, item.message) for item in self.remarks]
        return [Table(("line", "pass", "remark"), rows)]
