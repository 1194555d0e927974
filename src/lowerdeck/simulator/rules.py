"""The table that gives each instruction its meaning.

A rule reads an operation once and returns the function that computes it from its operands. If the
instruction needs more than its operands, the rule wraps that function in an `Effect`. A rule raises
`NotImplementedError` for a variant that it does not cover.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from lowerdeck.simulator.op import Op
from lowerdeck.simulator.values import Array

Compute = Callable[..., Any]


@dataclass(frozen=True)
class Effect:
    """An instruction whose functions get the executing `Threads` before the operands."""

    run: Compute
    gate: Callable[..., Array | None] | None = None
    """Gives a mask of the threads that may go on, or None for all. The rest ask again later."""
    converges: bool = False
    """The instruction waits for the lanes of each subgroup that are still on their way to it."""
    polls: bool = False
    """The instruction can wait for, or learn of, what another thread did."""


Rule = Callable[[Op], Compute | Effect]
_Rule = TypeVar("_Rule", bound=Rule)

_BY_NAME: dict[str, Rule] = {}
_BY_PATTERN: list[tuple[re.Pattern[str], Rule]] = []


def rule(*names: str) -> Callable[[_Rule], _Rule]:
    def register(function: _Rule) -> _Rule:
        _BY_NAME.update(dict.fromkeys(names, function))
        return function

    return register


def family(pattern: str) -> Callable[[_Rule], _Rule]:
    """Register a rule for the names that match a regular expression."""

    def register(function: _Rule) -> _Rule:
        _BY_PATTERN.append((re.compile(pattern), function))
        return function

    return register


def define(name: str, meaning: Compute | Effect) -> None:
    """Register an instruction whose meaning depends on neither types nor attributes."""
    _BY_NAME[name] = lambda _: meaning


@cache
def find_rule(name: str) -> Rule | None:
    matches = (function for pattern, function in _BY_PATTERN if pattern.fullmatch(name))
    return _BY_NAME.get(name) or next(matches, None)
