"""What both lowerings need to know of `!gpu.mma_matrix` values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.rules import enum_case

PREFIX = "gpu.subgroup_mma_"

_TYPE = re.compile(r'!gpu\.mma_matrix<(\d+)x(\d+)x(\w+), "(\w)Op">')

_ARITHMETIC = {
    "maxf": "maximumf", "minf": "minimumf", "divs": "divsi", "divu": "divui", "negatef": "negf",
}  # fmt: skip


class Matrix(NamedTuple):
    rows: int
    columns: int
    element: str
    role: str
    """A, B or C, in `C += A * B`."""

    @classmethod
    def of(cls, type_: ir.Type) -> Matrix | None:
        found = _TYPE.fullmatch(str(type_))
        return None if found is None else cls(int(found[1]), int(found[2]), found[3], found[4])

    @property
    def scalar(self) -> ir.Type:
        """The element as arith takes it: without a sign."""
        return ir.Type.parse(self.element.lstrip("su"))


def matrices_of(op: ir.Operation) -> list[Matrix]:
    """Those of the operands, then that of the result."""
    return [found for value in (*op.operands, *op.results) if (found := Matrix.of(value.type))]


def check_elementwise(op: ir.Operation) -> None:
    """The op's verifier relates neither its kind nor its result to its operands."""
    kind, (*operands, result) = enum_case(op, "opType"), matrices_of(op)
    if kind == "extf":
        narrower = {"f32": ["f16"], "f64": ["f16", "f32"]}.get(result.element, [])
        allowed = [[result._replace(element=element)] for element in narrower]
    else:
        allowed = [[result] * (1 if kind.startswith("negate") else 2)]
    if operands not in allowed or kind.endswith("f") != result.element.startswith("f"):
        raise ir.error(op, f"an elementwise {kind} of these operands cannot give {op.result.type}")


def elementwise(op: ir.Operation, registers: Sequence[ir.Value], type_: ir.Type) -> ir.Value:
    """What a `gpu.subgroup_mma_elementwise` makes of the same part of each operand."""
    kind = enum_case(op, "opType")
    if kind == "negates":
        return build.arith("subi", 0, registers[0])
    return build.value(f"arith.{_ARITHMETIC.get(kind, kind)}", registers, type_)
