"""Lowers arithmetic on floats of eight bits or fewer."""

from __future__ import annotations

from functools import partial

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.ir.editing import attributes_of
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization.elementwise import element_bits, to_float
from lowerdeck.passes.legalization.rules import (
    Replacement,
    apply_rules,
    device_code,
    outside_atomics,
    value_types,
)
from lowerdeck.passes.legalization.small_floats import decode, encode, is_small_float
from lowerdeck.passes.legalization.vendors import Vendor, vendor_of

_COMPUTING = ("arith.", "math.", "vector.fma", "vector.reduction")
_MOVING = ("arith.constant", "arith.select", "arith.bitcast")


class LowerSmallFloats(TargetPass):
    """Computes on fp8, fp6 and fp4 values in f32, and rounds each result back.

    The chip converts the formats that it has; the others are converted exactly by integer
    arithmetic. Overflow gives infinity, or else NaN, or else the format's largest number.
    """

    name = "lower-small-floats"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            if any(map(is_small_float, value_types(code))):
                names = (
                    n for n in ir.op_names(code) if n.startswith(_COMPUTING) and n not in _MOVING
                )
                rules = dict.fromkeys(names, partial(_in_f32, vendor_of(self.target)))
                apply_rules(code, outside_atomics(rules))


def _in_f32(vendor: Vendor, op: ir.Operation) -> Replacement:
    if not any(is_small_float(value.type) for value in (*op.operands, *op.results)):
        return None
    f32, types = ir.F32Type.get(), [result.type for result in op.results]
    values = [decode(item, vendor) if is_small_float(item.type) else item for item in op.operands]
    if op.name not in ("arith.extf", "arith.truncf"):
        wide = [build.like(type_, f32) if is_small_float(type_) else type_ for type_ in types]
        values = list(build.op(op.name, values, wide, **attributes_of(op)).results)

    def narrow(value: ir.Value, type_: ir.Type) -> ir.Value:
        if not is_small_float(type_):
            return value if value.type == type_ else to_float(value, ir.element_type(type_))
        source = value if element_bits(value) >= 32 else to_float(value, f32)
        return encode(source, ir.element_type(type_), vendor)

    return [narrow(value, type_) for value, type_ in zip(values, types, strict=True)]
