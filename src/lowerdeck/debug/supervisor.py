"""Runs a function in a forked process, and survives whatever it does."""

from __future__ import annotations

import faulthandler
import os
import pickle
import select
import signal
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Generic, NoReturn, TypeVar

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
    with closing(Child(function, pass_timeout, quiet=quiet)) as child:
        try:
            while not child.has_ended():
                wait_for_news([child])
        except KeyboardInterrupt:
            child.let_finish()
            raise
        return child.result()


def wait_for_news(children: Iterable[Child[_T]], seconds: float = _POLL_SECONDS) -> bool:
    # Not `select`, which fails in a process that has over a thousand files open.
    poller = select.poll()
    for child in children:
        poller.register(child.pipe, select.POLLIN)
    return bool(poller.poll(seconds * 1000))


class Child(Generic[_T]):
    """A forked process that is calling a function. `close` ends it.

    The whole call may take `timeout` seconds. A `detached` child hears nothing from the terminal,
    and takes the processes that it has started with it when it ends.
    """

    def __init__(
        self,
        function: Callable[[], _T],
        pass_timeout: float,
        *,
        timeout: float = 0,
        quiet: bool = False,
        detached: bool = False,
    ) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        self._pass_timeout, self._timeout, self._detached = pass_timeout, timeout, detached
        self._journal = Journal()
        self._received = bytearray()
        self._outcome: tuple[_T] | BaseException | None = None
        self._is_reaped = False
        self._started = time.monotonic()
        self.pipe, writer = os.pipe()
        self._pid = os.fork()
        if detached:
            with suppress(OSError):  # Both sides do it, so that neither can act before it is done.
                os.setpgid(self._pid, self._pid)
        if self._pid == 0:
            _child(function, self._journal, writer, quiet=quiet)
        os.close(writer)

    def has_ended(self) -> bool:
        while self._outcome is None and wait_for_news([self], 0):
            self._receive()
        if self._outcome is None:
            for limit, seconds in [
                (self._pass_timeout, self._journal.seconds_busy()),
                (self._timeout, time.monotonic() - self._started),
            ]:
                if 0 < limit < seconds:
                    self._outcome = CompilerCrash(f"did not finish in {limit:g} s")
                    self._kill()
        return self._outcome is not None

    def result(self) -> _T:
        outcome = self._outcome
        assert outcome is not None
        if isinstance(outcome, CompilerCrash) and outcome.reproducer is None:
            record = self._journal.read()
            outcome.pass_name = record[0].name if record else outcome.pass_name
            raise Crashed(outcome, record)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome[0]

    def let_finish(self) -> None:
        """Gives an interrupted child a moment to save its work. Native code will not take it."""
        # From a terminal it has had the signal too, and a second would cut its cleanup short.
        if not self._is_reaped and not wait_for_news([self], _GRACE_SECONDS / 2):
            os.kill(self._pid, signal.SIGINT)
            wait_for_news([self], _GRACE_SECONDS / 2)

    def close(self) -> None:
        if not self._is_reaped:
            self._kill()
        os.close(self.pipe)
        self._journal.close()

    def _receive(self) -> None:
        chunk = os.read(self.pipe, 1 << 20)
        self._received += chunk
        if not chunk:
            self._outcome = CompilerCrash(_cause(self._kill()))
        elif len(self._received) >= 8 + int.from_bytes(self._received[:8]):
            self._outcome = pickle.loads(self._received[8:])

    def _kill(self) -> int:
        """Returns the wait status, which is the child's own if it was already on its way out."""
        (os.killpg if self._detached else os.kill)(self._pid, signal.SIGKILL)
        self._is_reaped = True
        return os.waitpid(self._pid, 0)[1]


def _child(function: Callable[[], object], shared: Journal, pipe: int, *, quiet: bool) -> NoReturn:
    try:
        _end_with_parent()
        faulthandler.disable()  # The supervisor reports a crash, and without a dump.
        if quiet:
            for stream in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        journal.current = shared
        try:
            answer = pickle.dumps(_outcome_of(function))
        except (Exception, SystemExit) as failure:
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


def _cause(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    if code >= 0:
        return f"ended the process with status {code}"
    return f"crashed with {signal.Signals(-code).name} ({signal.strsignal(-code)})"
