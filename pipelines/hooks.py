"""Hooks that print IR and time passes."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TextIO

from lowerdeck import ir
from lowerdeck.pipelines.pipeline import Step
from lowerdeck.pipelines.runner import anchored_ops


@dataclass(frozen=True)
class PrintIR:
    """Prints the ops that a pass runs on, before or after the passes named."""

    stream: TextIO
    before: Collection[str] = ()
    after: Collection[str] = ()
    locations: bool = False
    generic: bool = False

    @contextmanager
    def __call__(self, step: Step, module: ir.Operation) -> Iterator[None]:
        if step.name in self.before:
            self._print("Before", step, module)
        yield
        if step.name in self.after:
            self._print("After", step, module)

    def _print(self, when: str, step: Step, module: ir.Operation) -> None:
        for op in anchored_ops(module, step.anchors):
            text = op.get_asm(
                enable_debug_info=self.locations,
                print_generic_op_form=self.generic,
                use_local_scope=bool(step.anchors),
            )
            print(f"// -----// IR Dump {when} {step.name} //----- //\n{text}", file=self.stream)


@dataclass(frozen=True)
class Timing:
    """Adds up the wall time of each pass."""

    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] += time.perf_counter() - start

    @contextmanager
    def __call__(self, step: Step, module: ir.Operation) -> Iterator[None]:
        with self.measure(step.name):
            yield

    def report(self) -> str:
        total = sum(self.seconds.values())
        rule = "===" + "-" * 73 + "==="
        rows = [
            f"  {seconds:8.4f} ({100 * seconds / total:5.1f}%)  {name}"
            for name, seconds in [*self.seconds.items(), ("Total", total)]
        ]
        title = "... Execution time report ...".center(len(rule)).rstrip()
        header = [rule, title, rule, f"  Total Execution Time: {total:.4f} seconds", ""]
        return "\n".join([*header, "  ----Wall Time----  ----Name----", *rows])
