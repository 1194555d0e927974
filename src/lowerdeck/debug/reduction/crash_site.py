"""Tells two native crashes in one pass apart, by the code that they happen in."""

from __future__ import annotations

import ctypes
import os
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_FATAL_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_MAX_FRAMES = 48
_TELLING_FRAMES = 3
_HANDLER_SECONDS = 2

_FRAME = re.compile(r"^(?:.*/)?(lib(?:IREE|MLIR)[^/(]*)\((\S*\+0x\w+)\)", re.M)
_LAST_WORDS = re.compile(
    r"^.*(?:LLVM ERROR: (?:Cannot select.*? = \w+|.*)|Assertion.*|UNREACHABLE.*)", re.M
)


@contextmanager
def printing_native_stack() -> Iterator[None]:
    """A fatal signal in the block prints the native stack before it ends the process."""
    libc = ctypes.CDLL(None)
    frames = (ctypes.c_void_p * _MAX_FRAMES)()
    libc.backtrace(frames, 1)  # The first call loads the unwinder, which a handler must not do.

    def handle(number: int) -> None:
        signal.alarm(_HANDLER_SECONDS)  # The crash may have left a lock held.
        libc.backtrace_symbols_fd(frames, libc.backtrace(frames, _MAX_FRAMES), 2)
        libc.signal(number, None)
        os.kill(os.getpid(), number)

    # Python's own handlers wait for the interpreter to resume, which it never will.
    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(handle)
    for number in _FATAL_SIGNALS:
        libc.signal(number, handler)
    try:
        yield
    finally:
        for number in _FATAL_SIGNALS:
            libc.signal(number, None)


def crash_site(printed: str) -> list[str]:
    """From what a dying process printed: its message, or else its innermost frames in MLIR."""
    if words := _LAST_WORDS.search(printed):
        return [words[0]]
    frames = _FRAME.findall(printed)[:_TELLING_FRAMES]
    return [f"at {frames[0][0]} {' < '.join(place for _, place in frames)}"] if frames else []
