"""Turns a crash of the compiler into a typed error with a reproducer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from lowerdeck.debug.supervisor import Crashed, supervise
from lowerdeck.files import Source

if TYPE_CHECKING:
    from lowerdeck import ir
    from lowerdeck.pipelines.pipeline import Pipeline

DEFAULT_PASS_TIMEOUT = 120.0
REPRODUCER_FOLDER_SETTING = "LOWERDECK_REPRODUCER_DIR"
"""The default of the commands' `--reproducer-dir`."""

_T = TypeVar("_T")


class Isolation(NamedTuple):
    pass_timeout: float = DEFAULT_PASS_TIMEOUT
    """The seconds after which a pass counts as hung; 0 for no limit."""
    reproducer_folder: str = "."

    def call(self, function: Callable[[], _T]) -> _T:
        """Calls `function` in a forked process, and returns its result, which must pickle.

        A segfault, abort, hang or Python exception there raises `CompilerCrash` here.
        """
        try:
            return supervise(function, self.pass_timeout)
        except Crashed as crashed:
            crash, record = crashed.crash, crashed.record
        if record is not None:
            from lowerdeck.debug.post_mortem import examine

            examine(crash, *record, pass_timeout=self.pass_timeout, folder=self.reproducer_folder)
        raise crash

    def run(self, pipeline: Pipeline, module: ir.Operation) -> ir.Operation:
        """The result of `pipeline`, run in a forked process on a copy of `module`."""
        from lowerdeck import ir

        before = ir.to_bytecode(module.operation)

        def run() -> bytes:
            # The caller's context may have threads, which a fork leaves behind.
            context = ir.default_context()
            context.allow_unregistered_dialects = module.context.allow_unregistered_dialects
            copy = ir.parse(Source("<module>", before), context)
            pipeline.run(copy)
            return ir.to_bytecode(copy)

        return ir.parse(Source("<module>", self.call(run)), module.context)
