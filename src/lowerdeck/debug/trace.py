"""A hook that records what each pass does."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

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
    step: Step
    seconds: float
    before: State
    after: State
    """The same as `before` if the pass failed."""
    failure: str = ""


class Trace:
    def __init__(self) -> None:
        self.records: list[Record] = []
        self._module: ir.Operation | None = None

    @contextmanager
    def __call__(self, step: Step, module: ir.Operation) -> Iterator[None]:
        before = self.records[-1].after if module is self._module else State.of(module)
        self._module = None
        start = time.perf_counter()
        try:
            yield
        except Error as error:
            self.records.append(
                Record(step, time.perf_counter() - start, before, before, str(error))
            )
            raise
        seconds, after = time.perf_counter() - start, State.of(module)
        self.records.append(Record(step, seconds, before, before if after == before else after))
        self._module = module
