"""Each vendor's conversions to and from fp8 and tf32."""

from __future__ import annotations

import ml_dtypes
import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.fragments import Element
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, Effect, family, rule
from lowerdeck.simulator.values import Array, columns, to_bytes

_TF32_DROPPED_BITS = 13


def amd_fp8(threads: Threads, name: str) -> Element:
    """What AMD's `fp8` or `bf8` means on the chip at hand."""
    target = threads.batch.target
    suffix = "fnuz" if target and target.has("fp8_fnuz") else ""
    return Element({"fp8": "e4m3", "bf8": "e5m2"}[name] + suffix)


@family(r"rocdl\.cvt\.(pk\.)?f32\.(fp8|bf8)")
def _widen_amd(op: Op) -> Effect:
    word = 2 * op.integer("wordSel")
    chosen = slice(word, word + 2) if ".pk." in op.name else op.integer("byteSel")

    def widen(threads: Threads, packed: Array) -> Array:
        values = amd_fp8(threads, op.name[-3:]).decode(to_bytes(packed, op.operand()))
        return values[:, chosen].astype(np.float32)

    return Effect(widen)


@family(r"rocdl\.cvt\.pk\.(fp8|bf8)\.f32")
def _narrow_amd(op: Op) -> Effect:
    shift = 16 * op.integer("wordSel")

    def narrow(threads: Threads, low: Array, high: Array, old: Array) -> Array:
        pair = amd_fp8(threads, op.name.split(".")[3]).encode(columns([low, high]))
        word = pair.view(np.uint16)[:, 0].astype(np.uint32)
        packed: Array = old & np.uint32(0xFFFF0000 >> shift) | word << shift
        return packed

    return Effect(narrow)


@family(r"llvm\.nvvm\.(e4m3|e5m2)x2\.to\.f16x2\.rn")
def _widen_nvidia(op: Op) -> Compute:
    element = Element(op.name.split(".")[2].removesuffix("x2"))
    return lambda packed: element.decode(to_bytes(packed, op.operand())).astype(np.float16)


@family(r"llvm\.nvvm\.(ff|f16x2)\.to\.(e4m3|e5m2)x2\.rn")
def _narrow_nvidia(op: Op) -> Compute:
    """It saturates. Of two scalars, the first goes to the high byte."""
    element = Element(op.name.split(".")[4].removesuffix("x2"))
    largest = float(ml_dtypes.finfo(element.type.dtype).max)

    def narrow(*values: Array) -> Array:
        pair = np.clip(columns(values[::-1]).astype(np.float32), -largest, largest)
        return element.encode(pair).view(np.uint16)[:, 0]

    return narrow


@rule("nvvm.convert.float.to.tf32")
def _round_to_tf32(op: Op) -> Compute:
    mode, half = op.keyword("rnd"), 1 << _TF32_DROPPED_BITS - 1
    if mode not in ("rn", "rna", "rz") or op.integer("relu") or op.keyword("sat", "none") != "none":
        raise NotImplementedError("saturation, relu or no rounding mode")

    def round_to_tf32(value: Array) -> Array:
        bits = value.view(np.uint32)
        if mode != "rz":
            bits = bits + half - (~bits >> _TF32_DROPPED_BITS & (mode == "rn"))
        rounded = np.where(np.isnan(value), 0x7FFFFFFF, bits)
        return rounded >> _TF32_DROPPED_BITS << _TF32_DROPPED_BITS

    return round_to_tf32
