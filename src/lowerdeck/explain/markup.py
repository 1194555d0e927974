"""Builds HTML and SVG in which the user's text can only ever be text."""

from __future__ import annotations

from html import escape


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


def _format(value: str | float) -> str:
    return value if isinstance(value, str) else f"{round(value, 1):g}"
