"""How wide each access is, and what keeps it from being wider."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.explain.blocks import Block, Sentence, Table, line_of
from lowerdeck.explain.report import Section
from lowerdeck.explain.widths import AccessReport, report_accesses
from lowerdeck.targets import Target


@dataclass(frozen=True)
class Accesses(Section):
    key = "accesses"
    title = "Accesses"

    rows: Sequence[AccessReport]

    def blocks(self) -> list[Block]:
        main = [row for row in self.rows if not row.in_tail]
        headings = ("line", "access", "memory", "bytes", "width", "alignment", "why not wider")
        cells = [
            (line_of(r.location), r.kind, r.memory, r.bytes, r.width, r.alignment, r.reason or "")
            for r in main
        ]
        losses = _by_text(
            (f"alignment is lost at {loss.op} (line {line_of(loss.location)}); {loss.remedy}", row)
            for row in main
            for loss in row.losses
        )
        tails = _by_text(
            (f"width {row.width} in the tail, which does what the fast path leaves", row)
            for row in self.rows
            if row.in_tail
        )
        return [Table(headings, cells), *losses, *tails]


def _by_text(facts: Iterable[tuple[str, AccessReport]]) -> Iterator[Sentence]:
    """Each text once, after the lines of which it is true."""
    lines = defaultdict[str, dict[str, None]](dict)
    for text, row in facts:
        lines[text][line_of(row.location)] = None
    for text, found in lines.items():
        yield Sentence(f"Line{'s' if len(found) > 1 else ''} {', '.join(found)}: {text}.")


def describe_accesses(kernel: ir.Operation, target: Target) -> Accesses | None:
    rows = report_accesses(kernel, target)
    return Accesses(rows) if rows else None
