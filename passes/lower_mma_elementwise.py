"""Lowers `gpu.subgroup_mma_elementwise`, most kinds of which crash the conversion."""

from __future__ import annotations

import re
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization.rules import Replacement, apply_rules, device_code, enum_case

_ARITHMETIC = {
    "maxf": "maximumf", "minf": "minimumf", "divs": "divsi", "divu": "divui", "negatef": "negf",
}  # fmt: skip

# The registers in which each lane holds its part of a matrix, by element type and role.
_FRAGMENTS = {
    ("f16", "AOp"): ("vector<2xf16>", 8),
    ("f16", "BOp"): ("vector<2xf16>", 8),
    ("f16", "COp"): ("vector<2xf16>", 4),
    ("f32", "COp"): ("f32", 8),
    ("f64", "COp"): ("f64", 2),
    ("i32", "COp"): ("i32", 8),
}


@dataclass(frozen=True)
class LowerMmaElementwise(Pass):
    """Lowers `gpu.subgroup_mma_elementwise` to arith ops on each lane's registers.

    `maxf` and `minf` keep NaN. `extf` is refused: where an element lies depends on its type.
    """

    name = "lower-mma-elementwise"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            apply_rules(code, {"gpu.subgroup_mma_elementwise": _elementwise})


def _elementwise(op: ir.Operation) -> Replacement:
    kind, matrix = enum_case(op, "opType"), op.result.type
    [key] = re.findall(r'x([a-z]+\d+), "(\w+)"', str(matrix))
    arity = 1 if kind.startswith("negate") else 2
    is_uniform = [operand.type for operand in op.operands] == [matrix] * arity
    if key not in _FRAGMENTS or not is_uniform or kind.endswith("f") != key[0].startswith("f"):
        raise ir.error(op, f"cannot lower an elementwise {kind} that gives {matrix}")
    name, count = _FRAGMENTS[key]
    register, fragment = (
        ir.Type.parse(name),
        ir.Type.parse(f"!llvm.struct<({', '.join([name] * count)})>"),
    )
    fragments = [llvm.across_conversion(operand, fragment) for operand in op.operands]

    def compute(position: int) -> ir.Value:
        operands = [llvm.field(item, [position], register) for item in fragments]
        if kind == "negates":
            return build.arith("subi", 0, operands[0])
        return build.value(f"arith.{_ARITHMETIC.get(kind, kind)}", operands, register)

    return llvm.across_conversion(llvm.struct([*map(compute, range(count))], fragment), matrix)
