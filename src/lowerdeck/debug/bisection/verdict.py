"""What a bisection concludes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from lowerdeck.debug.diff import Line
from lowerdeck.errors import Diagnostic
from lowerdeck.pipelines.pipeline import Step

_MAX_DIFF_LINES = 80


@dataclass
class Verdict:
    kind: Literal["sound", "miscompile", "race", "input", "unknown"]
    """`race` and `input` are faults that the program has before any pass."""
    message: str
    notes: list[Diagnostic] = field(default_factory=list)
    step: Step | None = None
    """The pass at fault in a miscompile."""
    before: bytes = b""
    """The IR that it was given."""
    diff: list[Line] = field(default_factory=list)

    def note(self, message: str) -> None:
        self.notes.append(Diagnostic("note", None, message))

    def render(self, sources: Mapping[str, str]) -> str:
        lines = [self.message if self.kind == "sound" else f"error: {self.message}"]
        lines += (note.render(sources) for note in self.notes)
        if self.diff:
            lines += ["", "--- before", "+++ after", *map(str, self.diff[:_MAX_DIFF_LINES])]
        if len(self.diff) > _MAX_DIFF_LINES:
            lines.append(f"@@ {len(self.diff) - _MAX_DIFF_LINES} more lines @@")
        return "\n".join(lines)
