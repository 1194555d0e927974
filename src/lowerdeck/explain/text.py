"""A report for the terminal."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from lowerdeck.explain.blocks import Block, MemoryMap, Sentence, Table
from lowerdeck.explain.report import Report, Section

_INDENT = "  "
_MAP_WIDTH = 48


def to_text(report: Report) -> str:
    lines = [f"{report.file} for {report.target}"]
    if not report.kernels:
        lines += ["", "There are no kernels."]
    for kernel in report.kernels:
        lines += ["", f"kernel @{kernel.module}::@{kernel.name}"]
        for entry in kernel.entries:
            lines += ["", *_indented([entry.title, *_indented(_sections(entry.sections.values()))])]
    if report.sections:
        lines += ["", *_sections(report.sections.values())]
    return "".join(f"{line.rstrip()}\n" for line in lines)


def _indented(lines: Iterable[str]) -> list[str]:
    return [_INDENT + line for line in lines]


def _sections(sections: Iterable[Section]) -> Iterator[str]:
    for section in sections:
        first, *rest = blocks = section.blocks()
        opens_inline = isinstance(first, Sentence)
        yield f"{section.title}: {first.text if isinstance(first, Sentence) else ''}"
        for block in rest if opens_inline else blocks:
            yield from _indented(_block(block))


def _block(block: Block) -> Iterable[str]:
    match block:
        case Sentence():
            return [block.text]
        case Table():
            return _table(block)
        case MemoryMap():
            return _memory_map(block)


def _table(table: Table) -> Iterator[str]:
    rows = [table.headings, *([str(cell) for cell in row] for row in table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [">" if table.is_numeric(column) else "<" for column in range(len(widths))]
    for row in rows:
        cells = zip(row, sides, widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells)


def _memory_map(memory: MemoryMap) -> Iterable[str]:
    """One bar a buffer, in time order. It shows something only if lifetimes differ."""
    if len({(box.first, box.last) for box in memory.boxes}) == 1:
        return []
    steps = len(memory.steps)
    rows = []
    for box in memory.boxes:
        start = box.first * _MAP_WIDTH // steps
        stop = max((box.last + 1) * _MAP_WIDTH // steps, start + 1)
        bar = ("." * start + "#" * (stop - start)).ljust(_MAP_WIDTH, ".")
        rows.append((box.label, f"{box.offset}-{box.offset + box.size}", bar))
    return _table(Table(("", "bytes", "time"), rows))
