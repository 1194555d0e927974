"""Turns a crash of the compiler into a typed error with a reproducer."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from lowerdeck.debug.supervisor import Crashed, supervise

DEFAULT_PASS_TIMEOUT = 120.0

_T = TypeVar("_T")


class Isolation(NamedTuple):
    pass_timeout: float = DEFAULT_PASS_TIMEOUT
    """The seconds after which a pass counts as hung; 0 for no limit."""
    reproducer_folder: str = "."

    def call(self, function: Callable[[], _T]) -> _T:
        """Calls `function` in a forked process, and returns its result, which must pickle.

        A segfault, abort, hang or Python exception there raises `CompilerCrash` here.
        """
        try:
            return supervise(function, self.pass_timeout)
        except Crashed as crashed:
            crash, record = crashed.crash, crashed.record
        if record is not None:
            from lowerdeck.debug.post_mortem import examine

            examine(crash, *record, pass_timeout=self.pass_timeout, folder=self.reproducer_folder)
        raise crash
