"""What the compiler is doing, kept where a supervising process can read it after a crash."""

from __future__ import annotations

import ctypes
import marshal
import os
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lowerdeck.errors import CompileError, UsageError

PARSER = "parse"

_CLOSE_ON_EXEC = 1
_HEADER = struct.Struct("dQ")  # When the activity began, and its size; zeros when there is none.


class Activity(NamedTuple):
    name: str
    """A pass, or `PARSER`."""
    ir: str | bytes
    """Its input, as text or bytecode."""
    pipeline: str
    """The pipeline from this pass on."""


class Journal:
    """A file in memory that a process shares with those that it forks."""

    def __init__(self) -> None:
        # Not `os.memfd_create`, which conda-forge's Python lacks.
        self._file = ctypes.CDLL(None).memfd_create(b"lowerdeck-journal", _CLOSE_ON_EXEC)
        self.clear()

    def write(self, activity: Activity) -> None:
        record = marshal.dumps((tuple(activity), plugins))
        os.pwrite(self._file, record, _HEADER.size)
        os.pwrite(self._file, _HEADER.pack(time.monotonic(), len(record)), 0)

    def clear(self) -> None:
        os.pwrite(self._file, _HEADER.pack(0, 0), 0)

    def seconds_busy(self) -> float:
        started, size = _HEADER.unpack(os.pread(self._file, _HEADER.size, 0))
        return time.monotonic() - started if size else 0.0

    def read(self) -> tuple[Activity, list[str]] | None:
        """The activity under way, and the plugin files that were loaded."""
        _, size = _HEADER.unpack(os.pread(self._file, _HEADER.size, 0))
        if not size:
            return None
        activity, loaded = marshal.loads(os.pread(self._file, size, _HEADER.size))
        return Activity(*activity), loaded

    def close(self) -> None:
        os.close(self._file)


current: Journal | None = None
"""Set in a supervised process, between activities."""

plugins: list[str] = []


@contextmanager
def recording(describe: Callable[[], Activity]) -> Iterator[None]:
    """Records the block, unless nobody supervises or it is part of a recorded activity.

    The record stays if the block crashes.
    """
    global current
    journal, current = current, None
    if journal is None:
        yield
        return
    try:
        journal.write(describe())
        yield
        journal.clear()
    except (CompileError, UsageError):
        journal.clear()
        raise
    finally:
        current = journal
