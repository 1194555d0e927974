"""What to do about parse errors whose cause is not in the message."""

from __future__ import annotations

from lowerdeck.errors import Diagnostic
from lowerdeck.files import Source


def with_hints(found: Diagnostic, source: Source) -> Diagnostic:
    return found
