"""Delta debugging: each edit is tried on all of its sites, then on halves, down to single ones."""

from __future__ import annotations

import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.debug.parallel import in_parallel
from lowerdeck.debug.reduction.edits import EDITS, Edit, check_valid
from lowerdeck.debug.reduction.oracles import Case, Oracle, is_same_failure
from lowerdeck.errors import CompileError, Error, UsageError
from lowerdeck.pipelines.pipeline import Pipeline

_SLOWDOWN_ALLOWED = 3
_LEAST_TIMEOUT = 3.0


class Size(NamedTuple):
    """Ordered so that every accepted case is smaller than the last, and the search ends."""

    passes: int
    ops: int
    """0 for text that does not parse."""
    characters: int


class _Candidate(NamedTuple):
    """A case that fails as the original does, in a form that pickles."""

    text: str
    steps: tuple[int, ...]
    """Positions in the original pipeline."""
    size: Size


_Change = Callable[[slice], tuple[str, tuple[int, ...]]]
"""Makes the IR and the steps of a candidate, by changing these sites of the best case."""


class Reducer:
    """`best` always fails as the original case does."""

    def __init__(self, case: Case, oracle: Oracle, jobs: int) -> None:
        self._pipeline, self._oracle, self._jobs = case.pipeline, oracle, jobs
        started = time.monotonic()
        [failure] = in_parallel([partial(oracle, case)], 1)
        if isinstance(failure, Error):
            raise failure
        if failure is None:
            raise UsageError("there is nothing to reduce: the input does not fail in this way")
        self.failure = failure
        self._timeout = max(_LEAST_TIMEOUT, _SLOWDOWN_ALLOWED * (time.monotonic() - started))
        [ops] = in_parallel([lambda: _count_ops(case.text)], 1)
        self._parses = isinstance(ops, int)
        size = Size(len(case.pipeline), ops if isinstance(ops, int) else 0, len(case.text))
        self._best = _Candidate(case.text, tuple(range(len(case.pipeline))), size)

    @property
    def best(self) -> Case:
        return self._case(self._best.text, self._best.steps)

    @property
    def size(self) -> Size:
        return self._best.size

    def run(self) -> Generator[str, None, None]:
        """Reduces until no edit helps. After each try it yields what it is working on."""
        size = None
        while size != self.size:
            size = self.size
            yield from self._shrink("passes", lambda: (len(self._best.steps), self._without_steps))
            if not self._parses:
                yield from self._shrink("lines", self._deleting_lines)
                continue
            for edit in EDITS:
                yield from self._shrink(edit.name, partial(self._editing, edit))
            if size == self.size:
                prefixes = [slice(0, stop) for stop in range(self.size.passes - 1, 0, -1)]
                yield from self._accept_first("passes", self._after_steps, prefixes)

    def _shrink(self, activity: str, prepare: Callable[[], tuple[int, _Change]]) -> Iterator[str]:
        """Works from the end, so that a success does not move the sites that are still to try."""
        count, change = prepare()
        width = count
        while width:
            end = count
            while end:
                chunks = [slice(max(stop - width, 0), stop) for stop in range(end, 0, -width)]
                if (chunk := (yield from self._accept_first(activity, change, chunks))) is None:
                    break
                count, change = prepare()
                end = min(chunk.start, count)
            width = (min(width, count) + 1) // 2 if width > 1 else 0

    def _accept_first(
        self, activity: str, change: _Change, chunks: list[slice]
    ) -> Generator[str, None, slice | None]:
        attempts = (partial(self._attempt, change, chunk) for chunk in chunks)
        with closing(in_parallel(attempts, self._jobs, timeout=self._timeout)) as results:
            for chunk, result in zip(chunks, results, strict=True):
                if isinstance(result, _Candidate):
                    self._best = result
                yield activity
                if result is self._best:
                    return chunk
        return None

    def _attempt(self, change: _Change, chunk: slice) -> _Candidate | None:
        """Runs in a forked process, whose copy of the best module it is free to spoil."""
        try:
            text, steps = change(chunk)
            size = Size(len(steps), _count_ops(text) if self._parses else 0, len(text))
        except CompileError:
            return None
        if size < self.size and is_same_failure(
            self._oracle(self._case(text, steps)), self.failure
        ):
            return _Candidate(text, steps, size)
        return None

    def _case(self, text: str, steps: tuple[int, ...]) -> Case:
        return Case(text, Pipeline(tuple(self._pipeline.steps[number] for number in steps)))

    def _without_steps(self, chunk: slice) -> tuple[str, tuple[int, ...]]:
        steps = self._best.steps
        return self._best.text, steps[: chunk.start] + steps[chunk.stop :]

    def _after_steps(self, prefix: slice) -> tuple[str, tuple[int, ...]]:
        """Trades passes for the IR that they make, so that the case begins nearer its failure."""
        module = self._case(self._best.text, self._best.steps[prefix]).compile()
        return ir.to_text(module), self._best.steps[prefix.stop :]

    def _deleting_lines(self) -> tuple[int, _Change]:
        lines = self._best.text.split("\n")

        def change(chunk: slice) -> tuple[str, tuple[int, ...]]:
            return "\n".join(lines[: chunk.start] + lines[chunk.stop :]), self._best.steps

        return len(lines), change

    def _editing(self, edit: Edit) -> tuple[int, _Change]:
        module = ir.parse(self._best.text)
        sites = edit.sites(module)

        def change(chunk: slice) -> tuple[str, tuple[int, ...]]:
            with module.context, module.location:
                edit.apply(module, sites[chunk])
            check_valid(module)
            return ir.to_text(module), self._best.steps

        return len(sites), change


def _count_ops(text: str) -> int:
    module = ir.parse(text)
    return len(ir.walk(module))
