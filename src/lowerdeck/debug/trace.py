"""A hook that records what each pass does, in a file that outlasts a crash."""

from __future__ import annotations

import pickle
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

from lowerdeck import ir
from lowerdeck.errors import Error
from lowerdeck.pipelines.pipeline import Step


class State(NamedTuple):
    text: str
    op_counts: Counter[str]

    @classmethod
    def of(cls, module: ir.Operation) -> State:
        return cls(ir.to_text(module), Counter(op.name for op in ir.walk(module)))


class Record(NamedTuple):
    name: str
    step: str
    """The pass with its options and anchors."""
    before: State
    after: State
    """The same as `before` if the pass failed."""
    seconds: float = 0
    failure: str = ""


class Trace:
    """It may run in a forked process, and be read in the one that made it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pickler = pickle.Pickler(file)  # One for all records, so each state is written once.
        self._count = 0
        self._latest: tuple[ir.Operation, State] | None = None

    @contextmanager
    def __call__(self, step: Step, module: ir.Operation) -> Iterator[None]:
        latest, self._latest = self._latest, None
        before = latest[1] if latest and latest[0] is module else State.of(module)
        record = Record(step.name, str(step), before, before)
        self._count += 1
        self._write(record._replace(failure="the pass did not finish"))
        start = time.perf_counter()
        try:
            yield
        except Error as error:
            self._write(record._replace(seconds=time.perf_counter() - start, failure=str(error)))
            raise
        seconds, after = time.perf_counter() - start, State.of(module)
        record = record._replace(after=before if after == before else after, seconds=seconds)
        self._write(record)
        self._latest = module, record.after

    def read(self) -> list[Record]:
        self._file.seek(0)
        unpickler, records = pickle.Unpickler(self._file), dict[int, Record]()
        with suppress(EOFError, pickle.UnpicklingError):  # An interrupt may cut the last short.
            while True:
                number, record = unpickler.load()
                records[number] = record
        return list(records.values())

    def _write(self, record: Record) -> None:
        """Replaces what was written before about the current pass."""
        self._pickler.dump((self._count, record))
        self._file.flush()
