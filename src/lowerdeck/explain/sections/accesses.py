"""How wide each access is, and what keeps it from being wider."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.indexing.report import AccessReport, report_accesses
from lowerdeck.explain.blocks import Block, Sentence, Table, line_of
from lowerdeck.explain.report import Section
from lowerdeck.targets import Target


@dataclass(frozen=True)
class Accesses(Section):
    key = "accesses"
    title = "Accesses"

    rows: Sequence[AccessReport]

    def blocks(self) -> list[Block]:
        headings = ("line", "access", "memory", "bytes", "width", "alignment")
        cells = [
            (line_of(r.location), r.kind, r.memory, r.bytes, r.width, r.alignment)
            for r in self.rows
        ]
        losses = dict.fromkeys(
            f"Line {line_of(row.location)}: alignment is lost at {loss.op} "
            f"(line {line_of(loss.location)}); {loss.remedy}."
            for row in self.rows
            for loss in row.losses
        )
        return [Table(headings, cells), *map(Sentence, losses)]


def describe_accesses(kernel: ir.Operation, target: Target) -> Accesses | None:
    rows = report_accesses(kernel, target)
    return Accesses(rows) if rows else None
