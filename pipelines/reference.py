"""The list of passes and the reference page, both derived from the passes themselves."""

from __future__ import annotations

import dataclasses

from lowerdeck.ir import native_passes
from lowerdeck.passes.options import Configurable, Option, format_value
from lowerdeck.pipelines import registry
from lowerdeck.pipelines.recipe import Recipe


def pass_list() -> str:
    """Every pass that can be named, with the options of those written in Python."""
    lines = []
    for title, definitions in _sections(registry.all_definitions()):
        lines.append(f"{title}:")
        for definition in definitions:
            lines.append(f"  --{definition.name:<40} {definition.summary()}")
            for option in definition.options():
                lines.append(f"      {f'{option.flag}={_default(option)}':<38} {option.help}")
    lines.append("Native passes:")
    lines += (f"  --{name:<40} {summary}" for name, summary in native_passes.summaries().items())
    return "\n".join(lines)


def reference_page() -> str:
    lines = ["# Pass reference", "", "Generated from the passes by `scripts/generate-docs`."]
    for title, definitions in _sections(registry.built_in_definitions()):
        lines += ["", f"## {title}"]
        for definition in definitions:
            lines += ["", f"### `{definition.name}`", "", definition.description()]
            if options := definition.options():
                lines += ["", "| Option | Default | Meaning |", "|---|---|---|"]
                lines += (f"| `{o.flag}` | `{_default(o)}` | {o.help} |" for o in options)
    return "\n".join(lines) + "\n"


def _sections(definitions: list[registry.Definition]) -> list[tuple[str, list[type[Configurable]]]]:
    return [
        ("Pipelines", [found for found in definitions if issubclass(found, Recipe)]),
        ("Passes", [found for found in definitions if not issubclass(found, Recipe)]),
    ]


def _default(option: Option) -> str:
    return "<required>" if option.default is dataclasses.MISSING else format_value(option.default)
