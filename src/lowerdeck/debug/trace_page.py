"""A trace as one page, with nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.resources import files

from lowerdeck.debug.diff import diff
from lowerdeck.debug.trace import Record, State
from lowerdeck.markup import Markup, page, tag

_LINE_KINDS = {" ": "same", "-": "removed", "+": "added", "@": "gap"}


def to_html(records: Sequence[Record], title: str) -> str:
    assets = files(__package__)
    total = sum(record.seconds for record in records)
    changing = sum(record.after != record.before for record in records)
    slowest = max((record.seconds for record in records), default=0) or 1
    return page(
        title,
        (assets / "trace.css").read_text(),
        tag("p", f"{len(records)} passes in {1000 * total:,.1f} ms; {changing} change the IR."),
        Markup(
            '<nav><input id="search" type="search" aria-label="Search" '
            'placeholder="Search names and diffs">'
            '<label><input id="whole" type="checkbox"> and the whole IR</label>'
            '<label><input id="changing" type="checkbox"> only passes that change it</label>'
            '<output id="count"></output></nav>'
        ),
        *_cards(records, slowest),
        tag("script", Markup((assets / "trace.js").read_text())),
    )


def _cards(records: Sequence[Record], slowest: float) -> Iterator[Markup]:
    previous = None
    for number, record in enumerate(records, start=1):
        if record.before is not previous:
            yield _whole_ir("Input", record.before)
        yield _card(number, record, slowest)
        previous = record.after


def _card(number: int, record: Record, slowest: float) -> Markup:
    before, after = record.before.op_counts.total(), record.after.op_counts.total()
    kind = (
        "failed" if record.failure else "unchanged" if record.after == record.before else "changed"
    )
    summary = tag(
        "summary",
        tag("span", str(number), class_="number"),
        tag("span", record.name, class_="name"),
        tag("span", f"{before:,} → {after:,} ops" if kind == "changed" else kind, class_="number"),
        tag("meter", value=100 * record.seconds / slowest, max=100),
        tag("span", f"{1000 * record.seconds:,.2f} ms", class_="number"),
    )
    body = [tag("p", tag("code", record.step, class_="step"))]
    if record.failure:
        body.append(tag("pre", tag("div", record.failure), class_="diff"))
    elif kind == "changed":
        lines = diff(record.before.text, record.after.text)
        rows = (tag("div", str(line), class_=_LINE_KINDS[line.mark]) for line in lines)
        body += [
            tag("p", *_count_changes(record), class_="counts"),
            tag("pre", *rows, class_="diff"),
            _whole_ir("IR after this pass", record.after),
        ]
    opened = {"open": ""} if record.failure else {}
    return tag("details", summary, *body, id=f"pass-{number}", class_=f"pass {kind}", **opened)


def _count_changes(record: Record) -> Iterator[Markup]:
    before, after = record.before.op_counts, record.after.op_counts
    for name in sorted(before | after):
        if change := after[name] - before[name]:
            yield tag("code", f"{name} {change:+,}", class_="added" if change > 0 else "removed")


def _whole_ir(title: str, state: State) -> Markup:
    summary = tag("summary", f"{title}: {state.op_counts.total():,} ops")
    return tag("details", summary, tag("pre", state.text), class_="ir")
