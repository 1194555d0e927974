"""Does index arithmetic in 32 bits where its ranges allow."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.indexing.arithmetic import signed_range
from lowerdeck.analysis.indexing.integers import RULES, is_integer
from lowerdeck.analysis.indexing.values import LAUNCH_IDS, IndexAnalysis
from lowerdeck.ir import build
from lowerdeck.ir.editing import replace_op
from lowerdeck.passes.tuning.kernel_pass import KernelPass

_LARGEST = (1 << 32) - 1
_DIVISIONS = {
    "arith.divui": "divui", "arith.divsi": "divui", "arith.floordivsi": "divui",
    "arith.remui": "remui", "arith.remsi": "remui",
    "arith.ceildivui": "ceildivui", "arith.ceildivsi": "ceildivui",
}  # fmt: skip
"""What each is for operands that are not negative."""


class NarrowIndices(KernelPass):
    """Divides, multiplies and compares in 32 bits where the operands are proved to fit.

    A GPU has no 64-bit multiplier or divider. Addresses are still summed in 64 bits, so no offset
    is ever cut short. Integers of which only one value is possible become constants, and signed
    divisions of numbers that are never negative become unsigned.
    """

    name = "narrow-indices"

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        analysis = IndexAnalysis(kernel)
        replaced = []
        for op in ops:
            if (op.name in RULES or op.name in LAUNCH_IDS) and is_integer(op.result.type):
                with build.before(op):
                    if (value := _narrowed(op, analysis)) is not None:
                        replaced.append((op, value))
        for op, value in replaced:
            replace_op(op, [value])
            op.erase()


def _narrowed(op: ir.Operation, analysis: IndexAnalysis) -> ir.Value | None:
    type_, name = op.result.type, op.name
    if (number := analysis.form(op.result).known) is not None:
        return build.constant(number, type_)
    if name in _DIVISIONS:
        return _narrowed_division(op, analysis)
    if name not in ("arith.muli", "arith.cmpi") or ir.bit_width(op.operands[0].type) <= 32:
        return None
    operands = list(op.operands)
    forms = [analysis.signed(operand) for operand in operands]
    if name == "arith.cmpi":
        # Extending the sign keeps both the signed and the unsigned order.
        fits = all(form.fits(*signed_range(32)) for form in forms)
        return build.compare(build.predicate(op), *map(_truncate, operands)) if fits else None
    if all(form.fits(0, _LARGEST) and form.known is None for form in forms):
        return build.arith("muli", *(_widen(_truncate(operand), type_) for operand in operands))
    return None


def _narrowed_division(op: ir.Operation, analysis: IndexAnalysis) -> ir.Value | None:
    (dividend, divisor), unsigned = op.operands, _DIVISIONS[op.name]
    top, bottom = analysis.signed(dividend), analysis.signed(divisor)
    is_natural, is_wide = min(top.low, bottom.low) >= 0, ir.bit_width(dividend.type) > 32
    if is_wide and bottom.known is None and not (is_natural and top.high < _LARGEST):
        ir.remark(op, "the division stays in 64 bits: its operands are not proved to fit 32")
    if not is_natural:
        return None
    if not is_wide or top.high >= _LARGEST:
        return None if op.name == f"arith.{unsigned}" else build.arith(unsigned, dividend, divisor)
    if bottom.high > _LARGEST:  # Every divisor above the dividend gives the same answer.
        divisor = build.arith("minui", divisor, _LARGEST)
    return _widen(build.arith(unsigned, _truncate(dividend), _truncate(divisor)), dividend.type)


def _truncate(value: ir.Value) -> ir.Value:
    name = "index_castui" if isinstance(value.type, ir.IndexType) else "trunci"
    return build.cast(name, value, build.int_type(32))


def _widen(value: ir.Value, type_: ir.Type) -> ir.Value:
    return build.cast("index_castui" if isinstance(type_, ir.IndexType) else "extui", value, type_)
