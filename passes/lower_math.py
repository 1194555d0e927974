"""Lowers floating-point and math ops to LLVM's intrinsics and to the vendor's math library."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization.elementwise import (
    element_bits,
    from_bits,
    on_flat,
    per_element,
    resize,
    to_bits,
)
from lowerdeck.passes.legalization.rules import (
    Replacement,
    Rule,
    apply_rules,
    device_code,
    outside_atomics,
)
from lowerdeck.passes.legalization.vendors import Vendor, vendor_of

_INTRINSICS = {
    "arith.minimumf": "minimum", "arith.maximumf": "maximum",
    "arith.minnumf": "minnum", "arith.maxnumf": "maxnum",
    "math.absf": "fabs", "math.ceil": "ceil", "math.copysign": "copysign", "math.floor": "floor",
    "math.fma": "fma", "math.round": "round", "math.roundeven": "roundeven", "math.sqrt": "sqrt",
    "math.trunc": "trunc", "vector.fma": "fma",
}  # fmt: skip

_SAME_NAME_IN_C = (
    "acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "exp2", "log", "log10", "log2", "sin",
    "sinh", "tan", "tanh",
)  # fmt: skip
_NO_LLVM_INTRINSIC = ("acosh", "asinh", "atanh", "cbrt", "erf", "erfc", "expm1", "log1p", "rsqrt")

# LLVM's own forms of these need a C library, which no GPU has.
_LIBRARY = {
    **{f"math.{name}": name for name in _SAME_NAME_IN_C + _NO_LLVM_INTRINSIC},
    **{f"llvm.intr.{name}": name for name in (*_SAME_NAME_IN_C, "exp10", "pow")},
    "math.powf": "pow",
    "arith.remf": "fmod",
    "llvm.frem": "fmod",
}

# The masks of `llvm.is.fpclass`.
_CLASSES = {
    "math.isnan": 0x003,
    "math.isinf": 0x204,
    "math.isfinite": 0x1F8,
    "math.isnormal": 0x108,
}


class LowerMath(TargetPass):
    """Lowers math to LLVM intrinsics where the chip has it, and to the vendor's library elsewhere.

    `minimumf` and `maximumf` keep NaN, conversions to and from bf16 use the chip's instructions,
    and a kernel that needs no transcendental function links no library. The library works in
    f32 or f64; its fast approximations are used only under the `afn` flag.
    """

    name = "lower-math"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            vendor = vendor_of(self.target)
            fma = _intrinsic if vendor.has_bf16_fma else _fma
            rules = {**_NATIVE_RULES, "math.fma": fma, **_Library(vendor, code).rules()}
            apply_rules(code, outside_atomics(rules))


def _flags(op: ir.Operation) -> ir.Attribute:
    return ir.Attribute.parse(f"#llvm.fastmath<{','.join(llvm.fastmath(op))}>")


def _intrinsic(op: ir.Operation) -> Replacement:
    name = f"llvm.intr.{_INTRINSICS[op.name]}"
    return on_flat(name, op.operands, op.result.type, fastmathFlags=_flags(op))


def _fma(op: ir.Operation) -> Replacement:
    """LLVM would round a bf16 result twice, which errs where the first rounding makes a tie."""
    element, f32 = ir.element_type(op.result.type), ir.F32Type.get()
    if not isinstance(element, ir.BF16Type) or llvm.allows(op, "afn"):
        return _intrinsic(op)
    a, b, c = (_resize_float(operand, f32) for operand in op.operands)

    def fma(addend: ir.Value) -> ir.Value:
        return on_flat("llvm.intr.fma", [a, b, addend], a.type)

    def magnitude(value: ir.Value) -> ir.Value:
        return on_flat("llvm.intr.fabs", [value], a.type)

    rounded = fma(c)
    # The difference between a sum and its larger term is exact.
    lost = build.select(
        build.compare("oge", magnitude(build.arith("mulf", a, b)), magnitude(c)),
        build.arith("addf", fma(build.value("arith.negf", [rounded], a.type)), c),
        fma(build.arith("subf", c, rounded)),
    )
    bits = to_bits(rounded)
    is_tie = build.compare("eq", build.arith("andi", bits, 0xFFFF), 0x8000)
    is_false_tie = build.arith("andi", is_tie, build.compare("one", lost, 0.0))
    is_smaller = build.compare("slt", build.arith("xori", bits, to_bits(lost)), 0)
    nudged = build.select(is_smaller, build.arith("subi", bits, 1), build.arith("addi", bits, 1))
    return _resize_float(from_bits(build.select(is_false_tie, nudged, bits), f32), element)


def _classify(op: ir.Operation) -> Replacement:
    mask = ir.IntegerAttr.get(build.int_type(32), _CLASSES[op.name])
    return on_flat("llvm.intr.is.fpclass", op.operands, op.result.type, bit=mask)


def _clamp(op: ir.Operation) -> Replacement:
    value, low, high = op.operands
    capped = on_flat("llvm.intr.minimum", [value, high], value.type)
    return on_flat("llvm.intr.maximum", [capped, low], value.type)


def _absolute(op: ir.Operation) -> Replacement:
    [value] = op.operands
    return build.arith("maxsi", value, build.arith("subi", 0, value))


def _convert_bf16(op: ir.Operation) -> Replacement:
    """The conversion would expand these to integer arithmetic on every chip."""
    [source], type_ = op.operands, op.result.type
    if not any(isinstance(ir.element_type(side), ir.BF16Type) for side in (source.type, type_)):
        return None
    return _resize_float(source, ir.element_type(type_))


def _resize_float(value: ir.Value, element: ir.Type) -> ir.Value:
    if ir.element_type(value.type) == element:
        return value
    name = "llvm.fpext" if element_bits(value) < ir.bit_width(element) else "llvm.fptrunc"
    return on_flat(name, [value], build.like(value.type, element))


_NATIVE_RULES: Mapping[str, Rule] = {
    **dict.fromkeys(_INTRINSICS, _intrinsic),
    **dict.fromkeys(_CLASSES, _classify),
    "math.clampf": _clamp,
    "math.absi": _absolute,
    "arith.extf": _convert_bf16,
    "arith.truncf": _convert_bf16,
}


class _Library:
    """Builds calls to the math library, and declares the functions that they need."""

    def __init__(self, vendor: Vendor, code: ir.Operation) -> None:
        self._vendor = vendor
        self._module = code if code.name == "gpu.module" else ir.ancestor(code, "gpu.module")

    @cached_property
    def _symbols(self) -> Any:
        return ir.SymbolTable(self._module)

    def rules(self) -> Mapping[str, Rule]:
        return {
            **dict.fromkeys(_LIBRARY, self._function),
            "math.sincos": self._sine_and_cosine,
            "math.fpowi": self._integer_power,
            "llvm.intr.powi": self._integer_power,
            "llvm.intr.sincos": self._sine_and_cosine_pair,
        }

    def _function(self, op: ir.Operation) -> Replacement:
        return _in_library_precision(op, partial(self._call, op, _LIBRARY[op.name]))

    def _sine_and_cosine(self, op: ir.Operation) -> list[ir.Value]:
        return [_in_library_precision(op, partial(self._call, op, name)) for name in ("sin", "cos")]

    def _sine_and_cosine_pair(self, op: ir.Operation) -> Replacement:
        return llvm.struct(self._sine_and_cosine(op), op.result.type)

    def _integer_power(self, op: ir.Operation) -> Replacement:
        def power(base: ir.Value, exponent: ir.Value) -> ir.Value:
            if element_bits(exponent) <= 32:
                return self._call(op, "powi", base, resize(exponent, 32, signed=True))
            f64 = ir.F64Type.get()
            operands = _resize_float(base, f64), build.cast("sitofp", to_bits(exponent), f64)
            return _resize_float(self._call(op, "pow", *operands), base.type)

        return _in_library_precision(op, power)

    def _call(self, op: ir.Operation, name: str, *operands: ir.Value) -> ir.Value:
        type_ = operands[0].type
        bits = ir.bit_width(type_)
        if (
            bits == 32
            and (inline := self._vendor.inline_math(name, operands[0], _flags(op))) is not None
        ):
            return inline
        symbol = self._vendor.math_function(name, bits, approximate=llvm.allows(op, "afn"))
        if symbol not in self._symbols:
            parameters = ", ".join(str(operand.type) for operand in operands)
            signature = ir.Type.parse(f"!llvm.func<{type_} ({parameters})>")
            with build.at_start(self._module):
                declared = build.op(
                    "llvm.func", regions=1, sym_name=symbol, function_type=signature
                )
            self._symbols.insert(declared)
        if self._symbols[symbol].operation.name == "func.func":  # The user's own declaration.
            return build.value(
                "func.call", operands, type_, callee=ir.FlatSymbolRefAttr.get(symbol)
            )
        return llvm.call(symbol, operands, type_)


def _in_library_precision(op: ir.Operation, scalar_code: Callable[..., ir.Value]) -> ir.Value:
    """Applies `scalar_code` to each element of `op`'s operands, with 16-bit floats as f32."""

    def widen(value: ir.Value) -> ir.Value:
        is_narrow = isinstance(ir.element_type(value.type), ir.F16Type | ir.BF16Type)
        return _resize_float(value, ir.F32Type.get()) if is_narrow else value

    result = per_element(scalar_code, *map(widen, op.operands))
    return _resize_float(result, ir.element_type(op.operands[0].type))
