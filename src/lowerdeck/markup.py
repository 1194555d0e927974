"""Builds HTML and SVG in which the user's text can only ever be text."""

from __future__ import annotations

from html import escape

_STYLE = """
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6778; --line: #d9dee7;
  --page: #f5f6f9; --card: #fff; --mark: #c2410c; --tone: 80%; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6e9ef; --faint: #9aa4b5; --line: #363d4a; --page: #14171d; --card: #1d212a;
    --mark: #fb923c; --tone: 32%; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page);
  max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.4rem; } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem; }
details, body > section { background: var(--card); border: 1px solid var(--line);
  border-radius: 8px; padding: .75rem 1.25rem; margin: .75rem 0; }
summary { font-weight: 600; cursor: pointer; }
"""


class Markup(str):
    """Text that is already escaped."""


def tag(name: str, /, *children: str, **attributes: str | float) -> Markup:
    """An element. In attribute names, `_` stands for `-`, and is dropped at the end."""
    opening = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(_format(value))}"'
        for key, value in attributes.items()
    )
    content = "".join(child if isinstance(child, Markup) else escape(child) for child in children)
    return Markup(f"<{name}{opening}>{content}</{name}>")


def page(title: str, style: str, *body: str) -> str:
    """A whole document. `style` is trusted CSS, added to what every page has."""
    head = tag(
        "head",
        Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">'),
        tag("title", title),
        tag("style", Markup(_STYLE + style)),
    )
    document = tag("html", head, tag("body", tag("h1", title), *body), lang="en")
    return f"<!DOCTYPE html>\n{document}\n"


def _format(value: str | float) -> str:
    return value if isinstance(value, str) else f"{round(value, 1):g}"
