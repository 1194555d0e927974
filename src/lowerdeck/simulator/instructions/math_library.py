"""Math intrinsics, libdevice and OCML: computed in double precision and rounded once.

For f32 and narrower types that is at least as accurate as either vendor's library.
"""

from __future__ import annotations

import math

import numpy as np

from lowerdeck.simulator.instructions.floats import BINARY
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rounding import convert, flush_to_zero, fma
from lowerdeck.simulator.rules import Compute, define, family, rule
from lowerdeck.simulator.values import Array, signed, wrap

_FUNCTIONS: dict[str, Compute] = {
    **{
        name: getattr(np, name)
        for name in (
            "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cbrt", "ceil", "copysign",
            "cos", "cosh", "exp", "exp2", "expm1", "fabs", "floor", "fmod", "hypot", "isfinite",
            "isinf", "isnan", "log", "log10", "log1p", "log2", "pow", "rint", "signbit", "sin",
            "sinh", "sqrt", "tan", "tanh", "trunc",
        )
    },
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "exp10": lambda x: np.pow(10.0, x),
    "fdivide": np.divide,
    "fmax": BINARY["maxnum"],
    "fmin": BINARY["minnum"],
    "ldexp": lambda x, exponent: np.ldexp(x, exponent.astype(int)),
    "rcp": np.reciprocal,
    "round": lambda x: np.trunc(x) + np.copysign(np.abs(x - np.trunc(x)) >= 0.5, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
}  # fmt: skip
_FUNCTIONS |= {
    alias: _FUNCTIONS[name]
    for name, aliases in {
        "exp2": ("ex2",),
        "fdivide": ("div",),
        "isfinite": ("finite", "isfinited"),
        "isinf": ("isinfd",),
        "isnan": ("isnand",),
        "log2": ("lg2",),
        "pow": ("powi", "pown"),
        "rint": ("nearbyint", "roundeven"),
        "rsqrt": ("rsq",),
    }.items()
    for alias in aliases
}
_SPELLINGS = (
    "llvm.intr.{}", "{}", "{}f", "__nv_{}", "__nv_{}f", "__nv_fast_{}f", "__ocml_{}_f16",
    "__ocml_{}_f32", "__ocml_{}_f64", "llvm.nvvm.{}.approx.f", "llvm.nvvm.{}.approx.ftz.f",
    "llvm.nvvm.{}.approx.f32", "llvm.nvvm.{}.approx.ftz.f32", "llvm.nvvm.{}.approx.d",
    "nvvm.{}.approx.ftz.f", "rocdl.{}", "llvm.amdgcn.{}", "__ocml_native_{}_f32",
)  # fmt: skip
_BY_NAME = {
    spelling.format(name): function
    for name, function in _FUNCTIONS.items()
    for spelling in _SPELLINGS
} | dict.fromkeys(("rocdl.log", "llvm.amdgcn.log"), np.log2)


@rule(*_BY_NAME)
def _function(op: Op) -> Compute:
    function, result = _BY_NAME[op.name], op.result
    types = [op.operand(index) for index in range(len(op.operand_types))]
    flush = flush_to_zero if ".ftz." in op.name else lambda value: value

    def compute(*values: Array) -> Array:
        doubles = [
            (flush(value) if type_.is_float else signed(value, type_)).astype(np.float64)
            for value, type_ in zip(values, types, strict=True)
        ]
        # The exponent of `powi` is a scalar even when the base is a vector.
        exact = function(*(x[:, None] if x.ndim < doubles[0].ndim else x for x in doubles))
        return flush(convert(exact, result.dtype)) if result.is_float else wrap(exact, result)

    return compute


@family(r"(__nv_)?fmaf?|__ocml_fma_f\d+")
def _fma(_: Op) -> Compute:
    return fma


@rule("__nv_abs", "__nv_llabs")
def _absolute(op: Op) -> Compute:
    type_ = op.result
    return lambda value: wrap(np.abs(signed(value, type_)), type_)


define(
    "rocdl.fmed3",
    lambda a, b, c: np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c)),
)
