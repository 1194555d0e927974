"""A pipeline is an immutable list of steps that prints to text and parses back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, TypeAlias

from lowerdeck.passes.base import Pass

if TYPE_CHECKING:
    from lowerdeck import ir

Hook: TypeAlias = "Callable[[Step, ir.Operation], AbstractContextManager[object]]"
"""Called with each step and the whole module; the step runs inside the context that it returns."""


@dataclass(frozen=True)
class NativePass:
    """One of MLIR's own passes, with its options as MLIR spells them."""

    name: str
    options: str = ""

    def __str__(self) -> str:
        return f"{self.name}{{{self.options}}}" if self.options else self.name


@dataclass(frozen=True)
class Step:
    pass_: Pass | NativePass
    anchors: tuple[str, ...] = ()
    """The op names that lead from the module down to the ops that the pass runs on."""

    @property
    def name(self) -> str:
        return self.pass_.name

    @cached_property
    def pass_text(self) -> str:
        """Kept, since a supervised run prints the rest of its pipeline before each step."""
        return str(self.pass_)

    def __str__(self) -> str:
        return _format([self])


@dataclass(frozen=True)
class Pipeline:
    steps: tuple[Step, ...] = ()

    @classmethod
    def of(cls, *parts: Pass | NativePass | Pipeline | str) -> Pipeline:
        """Passes and pipelines in order. A string is the name of a native pass."""
        steps: list[Step] = []
        for part in parts:
            if isinstance(part, Pipeline):
                steps += part.steps
            else:
                steps.append(Step(NativePass(part) if isinstance(part, str) else part))
        return cls(tuple(steps))

    @classmethod
    def parse(cls, text: str) -> Pipeline:
        """The pipeline that `text` describes, in `mlir-opt`'s syntax."""
        from lowerdeck.pipelines.text import parse_pipeline

        return parse_pipeline(text)

    def nested(self, *anchors: str) -> Pipeline:
        """The same passes, run on the ops that `anchors` lead to."""
        return Pipeline(tuple(Step(step.pass_, anchors + step.anchors) for step in self.steps))

    def run(self, module: ir.Operation, hooks: Sequence[Hook] = (), *, verify: bool = True) -> None:
        """Changes `module` in place. `verify` checks the IR after each pass."""
        from lowerdeck.pipelines.runner import run_steps

        run_steps(self.steps, module.operation, hooks, verify=verify)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, part: slice) -> Pipeline:
        return Pipeline(self.steps[part])

    @property
    def elements(self) -> str:
        """The text of the steps, without the module around them."""
        return _format(self.steps)

    def __str__(self) -> str:
        return f"builtin.module({self.elements})"


def _format(steps: Sequence[Step], depth: int = 0) -> str:
    parts: list[str] = []
    for anchor, group in groupby(steps, key=lambda step: step.anchors[depth : depth + 1]):
        if anchor:
            parts.append(f"{anchor[0]}({_format(list(group), depth + 1)})")
        else:
            parts += (step.pass_text for step in group)
    return ",".join(parts)
