"""Calls many functions side by side, each in a forked process that may crash."""

from __future__ import annotations

import importlib
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import TypeVar

from lowerdeck.debug.supervisor import Child, Crashed, wait_for_news
from lowerdeck.errors import Error

_T = TypeVar("_T")

_PRELOADED = ("lowerdeck.", "numpy.", "iree.")


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def in_parallel(
    functions: Iterable[Callable[[], _T]], jobs: int, *, pass_timeout: float = 0, timeout: float = 0
) -> Generator[_T | Error, None, None]:
    """The result or the error of each function, in order. What they print is dropped.

    Closing the generator ends those that are still running.
    """
    waiting = iter(functions)
    children: deque[Child[tuple[_T, list[str]]]] = deque()
    try:
        while True:
            for function in islice(waiting, jobs - len(children)):
                call = partial(_with_imports, function)
                children.append(
                    Child(call, pass_timeout, timeout=timeout, quiet=True, detached=True)
                )
            if not children:
                return
            while children[0] in (running := [c for c in children if not c.has_ended()]):
                wait_for_news(running)
            result = _result_or_error(children[0])
            children.popleft().close()
            yield result
    finally:
        for child in children:
            child.close()


def _with_imports(function: Callable[[], _T]) -> tuple[_T, list[str]]:
    inherited = set(sys.modules)
    result = function()
    return result, [name for name in sys.modules if name not in inherited]


def _result_or_error(child: Child[tuple[_T, list[str]]]) -> _T | Error:
    try:
        result, imported = child.result()
    except Crashed as crashed:
        return crashed.crash
    except Error as error:
        return error
    # Imports can take longer than the work, so the next processes inherit what this one needed.
    for name in imported:
        if name.startswith(_PRELOADED):
            importlib.import_module(name)
    return result
