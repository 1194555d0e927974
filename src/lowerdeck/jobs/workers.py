"""Long-lived compiler processes. Any thread of any executor may use one.

A worker pays for importing MLIR once, and when a file kills it, nothing else dies.
"""

from __future__ import annotations

import atexit
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import Any

from lowerdeck import startup
from lowerdeck.debug.isolation import Isolation
from lowerdeck.errors import CompilerCrash, Error

Task = Callable[[], bytes]
"""It must pickle."""


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )

    def call(self, task: Task, seconds: float) -> bytes | Error:
        """The task's result. Running past `seconds`, unless that is 0, kills the worker."""
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump((task, seconds), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)  # type: ignore[no-any-return]
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            return CompilerCrash("lost a worker process")

    def stop(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)


class WorkerPool:
    """Starts workers as threads ask for them, and keeps them until it is closed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: dict[Hashable, list[_Worker]] = {}
        self._all: set[_Worker] = set()
        self._closed = False

    def run(self, task: Task, kind: Hashable, isolation: Isolation) -> bytes | Error:
        """Only tasks of one `kind` share a worker, since plugins stay loaded in it."""
        result = self._attempt(task, kind, isolation.pass_timeout)
        if isinstance(result, CompilerCrash):
            # Watching each pass costs time, so only a task that has crashed once is watched.
            result = self._attempt(partial(isolation.call, task), kind, 0)
        return result

    def _attempt(self, task: Task, kind: Hashable, seconds: float) -> bytes | Error:
        with self._lock:
            if self._closed:
                return Error("the compilation was cancelled")
            idle = self._idle.setdefault(kind, [])
            worker = idle.pop() if idle else _Worker()
            self._all.add(worker)
        result = worker.call(task, seconds)
        with self._lock:
            if isinstance(result, CompilerCrash):
                self._all.discard(worker)
                worker.stop()
            else:
                idle.append(worker)
        return result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._all:
                self._all.pop().stop()


_process_pool = WorkerPool()
atexit.register(_process_pool.close)


def run_in_process_pool(task: Task, kind: Hashable, isolation: Isolation) -> bytes | Error:
    """What a foreign executor runs. Its workers last as long as the process that it runs in."""
    return _process_pool.run(task, kind, isolation)


def serve() -> None:
    startup.take_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The pool's owner decides what an interrupt ends.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a plugin prints must not mix with the answers.
    with suppress(EOFError, BrokenPipeError):
        while True:
            task, seconds = pickle.load(sys.stdin.buffer)
            signal.setitimer(signal.ITIMER_REAL, seconds)
            answer = _result_of(task)
            signal.setitimer(signal.ITIMER_REAL, 0)
            pickle.dump(answer, answers)
            answers.flush()


def _result_of(task: Task) -> Any:
    try:
        return task()
    except Error as error:
        return error
    except Exception as failure:
        return CompilerCrash.from_exception(failure)
