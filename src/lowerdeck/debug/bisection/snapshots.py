"""The IR between the passes of a pipeline, and what it computes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from lowerdeck import ir
from lowerdeck.debug.experiment import SIMULATOR, Experiment, Result, load
from lowerdeck.debug.isolation import DEFAULT_PASS_TIMEOUT
from lowerdeck.debug.parallel import core_count, in_parallel
from lowerdeck.errors import CompilerCrash, Error, LaunchError
from lowerdeck.pipelines.pipeline import Pipeline, Step

_T = TypeVar("_T")


def take_snapshots(start: bytes, pipeline: Pipeline) -> list[bytes]:
    """The bytecode before the first step, and after each."""
    snapshots = [start]

    @contextmanager
    def record(_: Step, module: ir.Operation) -> Iterator[None]:
        yield
        snapshots.append(ir.to_bytecode(module))

    pipeline.run(load(start), [record])
    return snapshots


@dataclass
class Runner:
    """Lowers and runs snapshots in forked processes. What lowers alike is run only once."""

    experiment: Experiment
    timeout: float = DEFAULT_PASS_TIMEOUT
    """The limit for a pass, and for a run on a GPU. The simulator has its step limit."""
    jobs: int = field(default_factory=core_count)
    progress: Callable[[], object] = lambda: None
    _lowered: dict[bytes, bytes | Error] = field(default_factory=dict)
    _results: dict[bytes, list[Result] | Error] = field(default_factory=dict)

    def run_all(self, snapshots: Sequence[bytes]) -> list[list[Result] | Error]:
        """The results of each snapshot, or the reason why it cannot be run."""
        new = [item for item in dict.fromkeys(snapshots) if item not in self._lowered]
        self._lowered.update(zip(new, self._map(self.experiment.lower, new), strict=True))
        lowered = [self._lowered[snapshot] for snapshot in snapshots]
        codes = [
            c for c in dict.fromkeys(lowered) if isinstance(c, bytes) and c not in self._results
        ]
        limit = 0 if self.experiment.device == SIMULATOR else self.timeout
        for code, results in zip(codes, self._map(self.experiment.run, codes, limit), strict=True):
            self._results[code] = self._as_results(results)
        return [code if isinstance(code, Error) else self._results[code] for code in lowered]

    def lowered(self, snapshot: bytes) -> bytes:
        """The code of a snapshot that has been run."""
        code = self._lowered[snapshot]
        assert isinstance(code, bytes)
        return code

    def attempt(self, function: Callable[[], _T]) -> _T | Error:
        """For extra evidence, which is not worth more than the time limit."""
        [result] = in_parallel([function], 1, timeout=self.timeout)
        return result

    def _as_results(self, results: list[Result] | Error) -> list[Result] | Error:
        """A launch that is refused or hangs is a result too, if it worked before."""
        hung = isinstance(results, CompilerCrash) and not (results.pass_name or results.details)
        if self._results and (hung or isinstance(results, LaunchError)):
            cause = results.cause if isinstance(results, CompilerCrash) else results
            return [Result({}, failure=f"the run failed: {cause}")]
        return results

    def _map(
        self, function: Callable[[bytes], _T], items: Sequence[bytes], timeout: float = 0
    ) -> Iterator[_T | Error]:
        calls = (partial(function, item) for item in items)
        for result in in_parallel(calls, self.jobs, pass_timeout=self.timeout, timeout=timeout):
            self.progress()
            yield result
