"""The one loop that runs passes."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import groupby

from lowerdeck import ir, journal
from lowerdeck.errors import CompileError, CompilerCrash, Diagnostic, Error
from lowerdeck.ir import bindings
from lowerdeck.passes.base import Pass
from lowerdeck.pipelines.pipeline import Hook, NativePass, Pipeline, Step

# Passes recurse into regions, and Python's default would stop them short of the nesting limit.
_RECURSION_LIMIT = 10_000


def run_steps(
    steps: Sequence[Step], module: ir.Operation, hooks: Sequence[Hook], *, verify: bool
) -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    remaining = Pipeline(tuple(steps))
    with module.context, module.location:
        for batch in _batches(steps, merge=not hooks and journal.current is None):
            step = batch[0]
            with ExitStack() as entered:
                for hook in hooks:
                    entered.enter_context(hook(step, module))
                entered.enter_context(recording(remaining, module))
                if isinstance(step.pass_, Pass):
                    _run_python(step.pass_, step.anchors, module, verify=verify)
                else:
                    ir.run_native(module, Pipeline(batch).elements, verify=verify)
            remaining = remaining[len(batch) :]


def recording(remaining: Pipeline, module: ir.Operation) -> AbstractContextManager[None]:
    """Tells a supervisor that the first step of `remaining` is at work on `module`."""
    return journal.recording(
        lambda: journal.Activity(remaining.steps[0].name, ir.to_bytecode(module), str(remaining))
    )


def _batches(steps: Sequence[Step], *, merge: bool) -> list[tuple[Step, ...]]:
    """Neighbouring native passes share one pass manager, where nothing watches each step."""
    batches: list[tuple[Step, ...]] = []
    for native, group in groupby(steps, key=lambda step: isinstance(step.pass_, NativePass)):
        run = tuple(group)
        batches += [run] if native and merge else [(step,) for step in run]
    return batches


def _run_python(pass_: Pass, anchors: Sequence[str], module: ir.Operation, *, verify: bool) -> None:
    try:
        for op in anchored_ops(module, anchors):
            with op.location:
                pass_.run(op)
    except Error:
        raise
    except Exception as failure:
        bindings.refuse_if_too_old(f"pass {pass_.name!r}", failure)
        raise CompilerCrash.from_exception(failure, pass_.name) from failure
    if verify:
        try:
            ir.verify(module)
        except CompileError as invalid:
            blame = Diagnostic("note", None, f"pass {pass_.name!r} made this invalid IR")
            raise CompileError([*invalid.diagnostics, blame]) from None


def anchored_ops(module: ir.Operation, anchors: Sequence[str]) -> list[ir.Operation]:
    """The ops that a pass nested under `anchors` runs on."""
    ops = [module]
    for anchor in anchors:
        ops = [
            child
            for parent in ops
            for region in parent.regions
            for block in region.blocks
            for child in ir.ops_in(block)
            if child.name == anchor or (anchor == "any" and _is_symbol_with_body(child))
        ]
    return ops


def _is_symbol_with_body(op: ir.Operation) -> bool:
    return len(op.regions) > 0 and "sym_name" in op.attributes
