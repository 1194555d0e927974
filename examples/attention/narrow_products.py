"""A plausible optimisation that is wrong, for `lowerdeck bisect` to find."""

from __future__ import annotations

from dataclasses import dataclass

import lowerdeck
from lowerdeck import ir
from lowerdeck.ir import build


@dataclass(frozen=True)
class NarrowProducts(lowerdeck.PatternPass):
    """Multiplies before widening, which saves a conversion and overflows past 65,504."""

    name = "narrow-products"

    def populate(self, patterns: ir.PatternSet) -> None:
        ir.add_pattern(patterns, "arith.mulf", multiply_before_widening)


def multiply_before_widening(product: ir.Operation, rewriter: ir.Rewriter) -> bool:
    makers = [ir.defining_op(operand) for operand in product.operands]
    narrow = [op.operands[0] for op in makers if op is not None and op.name == "arith.extf"]
    if len(narrow) != 2 or narrow[0].type != narrow[1].type:
        return False
    widened = build.cast("extf", build.arith("mulf", *narrow), product.result.type)
    rewriter.replace_op(product, [widened])
    return True
