"""Shuffles between the author's threads, once several of them are lanes of one thread."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.rules import enum_case
from lowerdeck.passes.merging.lanes import Column

_ARITHMETIC = {"xor": "xori", "up": "subi", "down": "addi"}


def shuffle_lanes(
    op: ir.Operation, values: Column, offset: ir.Value, first_thread: ir.Value
) -> tuple[Column, Column]:
    """The two results of `op` for the neighbours from `first_thread` on, who hold `values`.

    All threads have the same `offset`, so each knows which of its lanes the other one wants.
    """
    count, mode = len(values), enum_case(op, "mode")
    width = ir.constant_int(op.operands[2]) or 0
    first = build.arith("remui", build.cast("index_castui", first_thread, offset.type), width)
    by_index = ir.Attribute.parse("#gpu<shuffle_mode idx>")

    def source_of(place: ir.Value) -> ir.Value:
        return offset if mode == "idx" else build.arith(_ARITHMETIC[mode], place, offset)

    moved, valid = [], []
    for lane, own in enumerate(values):
        wanted = build.arith("remui", source_of(build.constant(lane, offset.type)), count)
        offered = values[0]
        for other in range(1, count):
            offered = build.select(build.compare("eq", wanted, other), values[other], offered)
        source = source_of(build.arith("addi", first, lane))
        threads = build.constant(width // count, offset.type)
        holder = build.arith("remui", build.arith("divui", source, count), threads)
        types = [result.type for result in op.results]
        received = build.op("gpu.shuffle", [offered, holder, threads], types, mode=by_index)
        valid.append(build.compare("ult", source, width))
        moved.append(build.select(valid[-1], received.results[0], own))
    return moved, valid
