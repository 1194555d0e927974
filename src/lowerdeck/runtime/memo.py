"""Bounded memories of what earlier launches worked out."""

from __future__ import annotations

from typing import Any, TypeVar

T = TypeVar("T")

_REMEMBERED = 1024


def remember(memory: dict[Any, T], key: object, value: T) -> T:
    """Keeps `memory` small. Forgetting everything at once costs nothing on the way there."""
    if len(memory) >= _REMEMBERED:
        memory.clear()
    memory[key] = value
    return value
