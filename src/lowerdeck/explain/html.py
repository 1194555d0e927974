"""A report as one page, with no scripts and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterable

from lowerdeck.explain.blocks import Block, MemoryMap, Sentence, Table
from lowerdeck.explain.chart import draw_memory_map
from lowerdeck.explain.markup import Markup, tag
from lowerdeck.explain.report import KernelReport, Report, Section

_STYLE = Markup("""
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6778; --line: #d9dee7;
  --page: #f5f6f9; --card: #fff; --mark: #c2410c; --tone: 80%; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6e9ef; --faint: #9aa4b5; --line: #363d4a; --page: #14171d; --card: #1d212a;
    --mark: #fb923c; --tone: 32%; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
nav a { margin-right: 1rem; color: inherit; }
details, body > section { background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; padding: .75rem 1.25rem; margin: .75rem 0; }
summary { font-weight: 600; cursor: pointer; }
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
""")


def to_html(report: Report) -> str:
    title = f"{report.file} for {report.target}"
    links = [tag("a", f"@{k.name}", href=f"#kernel-{i}") for i, k in enumerate(report.kernels)]
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        tag("title", title),
        tag("style", _STYLE),
    )
    body = tag(
        "body",
        tag("h1", title),
        tag("nav", *links) if len(links) > 1 else "",
        *(part for index, kernel in enumerate(report.kernels) for part in _kernel(index, kernel)),
        *_sections(report.sections.values()),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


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
