"""Finds the op for which LLVM has no instruction. It crashes on one, and gives no location.

`check-device-code` knows most such ops. This covers the rest, at no cost to a good kernel.
"""

from __future__ import annotations

from bisect import bisect_left
from functools import partial

from lowerdeck import ir
from lowerdeck.debug.supervisor import Crashed, supervise
from lowerdeck.files import Source
from lowerdeck.ir import build, llvm
from lowerdeck.ir.editing import replace_op
from lowerdeck.journal import Activity
from lowerdeck.pipelines.pipeline import Pipeline

_INSTRUCTIONS = ("nvvm.", "rocdl.", "llvm.call_intrinsic")


def refuse_missing_instruction(activity: Activity, chip: str, pass_timeout: float) -> None:
    """Raises a located error if the serializer stops crashing once one instruction is gone."""
    module = ir.parse(Source("<crash>", activity.ir))
    ops = [op for code in ir.gpu_modules(module) for op in ir.walk(code)]
    # Hiding a thread's number changes all the code, and could avert a crash that has another cause.
    suspects = [op for op in ops if op.name.startswith(_INSTRUCTIONS) and not _reads_register(op)]

    def serialize_without(count: int) -> None:
        for op in suspects[:count]:
            _remove(op)
        Pipeline.parse(activity.pipeline)[:1].run(module)

    def survives_without(count: int) -> bool:
        try:
            supervise(partial(serialize_without, count), pass_timeout, quiet=True)
        except Crashed:
            return False
        return True

    count = bisect_left(range(len(suspects) + 1), True, key=survives_without)
    if 0 < count <= len(suspects):
        op = suspects[count - 1]
        name = ir.attribute(op, "intrin", op.name)
        types = ", ".join(str(operand.type) for operand in op.operands)
        raise ir.error(op, f"LLVM has no {chip} instruction for '{name}' on ({types})")


def _reads_register(op: ir.Operation) -> bool:
    return len(op.results) == 1 and not len(op.operands)


def _remove(op: ir.Operation) -> None:
    """Volatile loads stand for the results, so that the code which uses them is still compiled."""
    with op.context, build.before(op):
        pointer = build.value("llvm.inttoptr", [llvm.constant(256)], ir.Type.parse("!llvm.ptr"))
        load = partial(build.value, "llvm.load", [pointer], volatile_=ir.UnitAttr.get())
        replace_op(op, [load(result.type) for result in op.results])
    op.erase()
