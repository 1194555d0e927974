"""Keeps a command from writing over its own input."""

from __future__ import annotations

import os
from collections.abc import Iterable

from lowerdeck.errors import CommandLineError


def refuse_overwriting(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    sources = {os.path.realpath(file) for file in inputs if file != "-"}
    for output in outputs:
        if output and os.path.realpath(output) in sources:
            raise CommandLineError(f"the output {output} would replace an input")
