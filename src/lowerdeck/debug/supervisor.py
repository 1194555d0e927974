"""Runs a function in a forked process, and survives whatever it does."""

from __future__ import annotations

import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from lowerdeck import journal
from lowerdeck.errors import CompilerCrash, Error
from lowerdeck.journal import Activity, Journal

_T = TypeVar("_T")

_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.5
_PR_SET_PDEATHSIG = 1


class Crashed(Exception):
    """A crash, with what the journal held: the activity and the plugin files, if anything."""

    def __init__(self, crash: CompilerCrash, record: tuple[Activity, list[str]] | None) -> None:
        super().__init__(crash, record)
        self.crash = crash
        self.record = record


def supervise(function: Callable[[], _T], pass_timeout: float, *, quiet: bool = False) -> _T:
    """The result of `function`, or the `Error` that it raises, or `Crashed`.

    A pass may take `pass_timeout` seconds, or any time if that is 0. `quiet` drops what it prints.
    """
    sys.stdout.flush()
    sys.stderr.flush()
    shared = Journal()
    reader, writer = os.pipe()
    try:
        child = os.fork()
        if child == 0:
            _child(function, shared, writer, quiet=quiet)
        os.close(writer)
        outcome = _outcome(child, reader, shared, pass_timeout)
        if isinstance(outcome, CompilerCrash) and outcome.reproducer is None:
            record = shared.read()
            outcome.pass_name = record[0].name if record else outcome.pass_name
            raise Crashed(outcome, record)
    finally:
        os.close(reader)
        shared.close()
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome[0]  # type: ignore[no-any-return]


def _child(function: Callable[[], object], shared: Journal, pipe: int, *, quiet: bool) -> NoReturn:
    try:
        _end_with_parent()
        if quiet:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        journal.current = shared
        try:
            answer = pickle.dumps(_outcome_of(function))
        except Exception as failure:
            answer = pickle.dumps(CompilerCrash.from_exception(failure))
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        with open(pipe, "wb") as file:
            file.write(len(answer).to_bytes(8) + answer)
    finally:
        os._exit(1)  # The answer counts, not the status; nothing of the parent's may run here.


def _outcome_of(function: Callable[[], object]) -> tuple[object] | BaseException:
    try:
        result = function()
        sys.stdout.flush()
    except (Error, KeyboardInterrupt, BrokenPipeError) as failure:
        # Where tblib is loaded, as under Dask, pickle follows these into MLIR's own objects.
        failure.__context__ = failure.__cause__ = None
        return failure
    return (result,)


def _end_with_parent() -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))


def _outcome(
    child: int, pipe: int, shared: Journal, pass_timeout: float
) -> tuple[object] | BaseException:
    received = bytearray()
    status = None
    try:
        while len(received) < 8 + int.from_bytes(received[:8]):
            if select.select([pipe], [], [], _POLL_SECONDS)[0]:
                if not (chunk := os.read(pipe, 1 << 20)):
                    status = os.waitpid(child, 0)[1]
                    return CompilerCrash(_cause(status))
                received += chunk
            elif 0 < pass_timeout < shared.seconds_busy():
                return CompilerCrash(f"did not finish in {pass_timeout:g} s")
        return pickle.loads(received[8:])  # type: ignore[no-any-return]
    except KeyboardInterrupt:
        _let_finish(child, pipe)
        raise
    finally:
        if status is None:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


def _let_finish(child: int, pipe: int) -> None:
    """Gives an interrupted child a moment to save its work. Native code will not take it."""
    deadline = time.monotonic() + _GRACE_SECONDS
    # From a terminal the child has had the signal too, and a second would cut its cleanup short.
    if not select.select([pipe], [], [], _GRACE_SECONDS / 2)[0]:
        os.kill(child, signal.SIGINT)
        select.select([pipe], [], [], max(deadline - time.monotonic(), 0))


def _cause(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"ended the process with status {code}"
    return f"crashed with {signal.Signals(-code).name} ({signal.strsignal(-code)})"
