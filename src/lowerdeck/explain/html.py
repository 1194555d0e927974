"""A report as one page, with no scripts and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterable

from lowerdeck.explain.blocks import Block, MemoryMap, Sentence, Table
from lowerdeck.explain.chart import draw_memory_map
from lowerdeck.explain.report import KernelReport, Report, Section
from lowerdeck.markup import Markup, page, tag

_STYLE = """
nav a { margin-right: 1rem; color: inherit; }
h3 { font-size: .78rem; letter-spacing: .05em; text-transform: uppercase; color: var(--faint);
  margin: 1.1rem 0 .2rem; }
p { margin: .25rem 0; } .scroll { overflow-x: auto; margin: .5rem 0; }
table { border-collapse: collapse; font-size: .88rem; overflow-wrap: normal; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.25rem .2rem 0;
  border-bottom: 1px solid var(--line); }
th { color: var(--faint); font-weight: 500; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
svg { width: 100%; min-width: 40rem; font-size: 12px; }
svg text { fill: var(--ink); } svg .axis { fill: var(--faint); } svg .grid { stroke: var(--line); }
svg .box { fill: hsl(var(--hue) 55% var(--tone)); stroke: var(--card); }
svg .box:hover { stroke: var(--ink); }
svg .barrier { stroke: var(--mark); stroke-width: 2; stroke-dasharray: 5 3; }
svg .mark { fill: var(--mark); }
"""


def to_html(report: Report) -> str:
    title = f"{report.file} for {report.target}"
    links = [tag("a", f"@{k.name}", href=f"#kernel-{i}") for i, k in enumerate(report.kernels)]
    return page(
        title,
        _STYLE,
        tag("nav", *links) if len(links) > 1 else "",
        *(part for index, kernel in enumerate(report.kernels) for part in _kernel(index, kernel)),
        *_sections(report.sections.values()),
    )


def _kernel(index: int, kernel: KernelReport) -> Iterable[Markup]:
    yield tag("h2", f"Kernel @{kernel.module}::@{kernel.name}", id=f"kernel-{index}")
    for entry in kernel.entries:
        yield tag(
            "details", tag("summary", entry.title), *_sections(entry.sections.values()), open=""
        )


def _sections(sections: Iterable[Section]) -> Iterable[Markup]:
    for section in sections:
        yield tag("section", tag("h3", section.title), *map(_block, section.blocks()))


def _block(block: Block) -> Markup:
    match block:
        case Sentence():
            return tag("p", block.text)
        case Table():
            return tag("div", _table(block), class_="scroll")
        case MemoryMap():
            return tag("div", draw_memory_map(block), class_="scroll")


def _table(table: Table) -> Markup:
    kinds = ["number" if table.is_numeric(i) else "text" for i in range(len(table.headings))]

    def row(name: str, cells: Iterable[str | int]) -> Markup:
        pairs = zip(cells, kinds, strict=True)
        return tag("tr", *(tag(name, str(cell), class_=kind) for cell, kind in pairs))

    return tag("table", row("th", table.headings), *(row("td", cells) for cells in table.rows))
