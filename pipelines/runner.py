"""The one loop that runs passes."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from itertools import groupby

from lowerdeck import ir
from lowerdeck.errors import CompileError, Diagnostic
from lowerdeck.passes.base import Pass
from lowerdeck.pipelines.pipeline import Hook, NativePass, Pipeline, Step


def run_steps(
    steps: Sequence[Step], module: ir.Operation, hooks: Sequence[Hook], *, verify: bool
) -> None:
    with module.context, module.location:
        for batch in _batches(steps, merge=not hooks):
            with ExitStack() as entered:
                for hook in hooks:
                    entered.enter_context(hook(batch[0], module))
                if isinstance(batch[0].pass_, Pass):
                    _run_python(batch[0].pass_, batch[0].anchors, module, verify=verify)
                else:
                    ir.run_native(module, Pipeline(batch).elements, verify=verify)


def _batches(steps: Sequence[Step], *, merge: bool) -> list[tuple[Step, ...]]:
    """Neighbouring native passes share one pass manager, where nothing watches each step."""
    batches: list[tuple[Step, ...]] = []
    for native, group in groupby(steps, key=lambda step: isinstance(step.pass_, NativePass)):
        run = tuple(group)
        batches += [run] if native and merge else [(step,) for step in run]
    return batches


def _run_python(pass_: Pass, anchors: Sequence[str], module: ir.Operation, *, verify: bool) -> None:
    for op in anchored_ops(module, anchors):
        with op.location:
            pass_.run(op)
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
