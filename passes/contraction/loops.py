"""Loops that stay loops."""

from __future__ import annotations

from collections.abc import Callable

from lowerdeck import ir
from lowerdeck.ir import build


def rolled_for(
    start: build.Operand,
    stop: build.Operand,
    step: int,
    body: Callable[..., build.Values | None],
    carried: build.Values = (),
) -> list[ir.Value]:
    """`build.for_` that LLVM may not unroll, which would cost more compile time than it saves."""

    def annotated(counter: ir.Value, *values: ir.Value) -> build.Values | None:
        annotation = ir.Attribute.parse("#llvm.loop_annotation<unroll = <disable = true>>")
        counter.owner.owner.operation.attributes["loop_annotation"] = annotation
        return body(counter, *values)

    return build.for_(start, stop, step, annotated, carried)
