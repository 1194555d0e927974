"""Which chips have an op. LLVM aborts, with no location, on an instruction that a chip lacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache

from lowerdeck import ir
from lowerdeck.passes.legalization.rules import enum_case
from lowerdeck.targets import Feature, Target, get_target

# By the start of an op's name. The conversion itself checks the finer points.
_NEEDS: Mapping[str, tuple[Feature, ...]] = {
    "gpu.cluster_": ("clusters",),
    "nvgpu.ldmatrix": ("ldmatrix",),
    "nvgpu.mma.": ("mma_sync",),
    "nvgpu.device_async_": ("async_copy",),
    "nvvm.ldmatrix": ("ldmatrix",),
    "nvvm.stmatrix": ("tma",),
    "nvvm.mma.": ("mma_sync",),
    "nvvm.cp.async": ("async_copy",),
    "nvvm.cp.async.bulk": ("tma",),
    "nvvm.mbarrier.": ("mbarrier",),
    "nvvm.wgmma.": ("wgmma",),
    "nvvm.redux.": ("subgroup_reduce",),
    "nvvm.cluster.": ("clusters",),
    "nvvm.elect.": ("clusters",),
    "nvvm.fence.proxy": ("clusters",),
    "nvvm.fence.mbarrier": ("clusters",),
    "nvvm.fence.sc.cluster": ("clusters",),
    "nvvm.griddepcontrol": ("clusters",),
    "nvvm.mapa": ("clusters",),
    "nvvm.read.ptx.sreg.cluster": ("clusters",),
    "nvvm.read.ptx.sreg.nclusterid": ("clusters",),
    "amdgpu.permlane_swap": ("mfma", "fp8"),
    "amdgpu.packed_scaled_trunc": ("mfma", "fp8"),
    "amdgpu.scaled_ext_packed": ("mfma", "fp8"),
    "amdgpu.transpose_load": ("mfma", "fp8"),
    "amdgpu.mfma": ("mfma",),
    "amdgpu.sparse_mfma": ("mfma",),
    "amdgpu.scaled_mfma": ("mfma", "fp8"),
    "amdgpu.gather_to_lds": ("mfma",),
    "amdgpu.wmma": ("wmma",),
}

_NO_CHIP = "$"  # Only gfx1250 has these.
_GFX950_SHAPES = r"(16x16x32|32x32x16)\.b?f16|(16x16x64|32x32x32)\.i8"
_GFX950_SPARSE_SHAPES = r"16x16x128|32x32x64|(16x16x64|32x32x32)\.b?f16"

# Instructions that no `Feature` describes: how their names start, and how their chips' names do.
_CHIPS = {
    "nvvm": {
        r"convert\.(f32x2\.to\.b?f16x2|float\.to\.tf32)": r"sm_([89]|1\d\d)",
        r"convert\..*f8x2": r"sm_(89|9|1\d\d)",
        r"convert\.(.*f[46]x2|bf16x2\.to\.f8|f8x2\.to\.bf16)": r"sm_1\d\d[af]",
        r"convert\.f32x4": r"sm_10\da",
        r"mbarrier\.(.*_tx|try_wait)|fence\.sync_restrict": r"sm_(9|1\d\d)",
        r"setmaxregister|tensormap": r"sm_\d+[af]",
        r"clusterlaunchcontrol|st\.bulk|read\..*aggr": r"sm_1\d\d",
        r"tcgen05": r"sm_1[01]\d[af]",
        r"mma\..*block_scale": r"sm_12\d[af]",
    },
    "rocdl": {
        r"mfma|(global\.|raw\..*)?load\.(async\.)?(to\.)?lds$": "gfx9",
        r"mfma\.(f32\.\w+\dbf16|i32\.(16x16x16|32x32x8)i8)$": "gfx90a",
        r"mfma\..*xf32": "gfx942",
        r"smfmac|mfma\..*\.(bf|fp|i)8": "gfx9[45]",
        rf"mfma\.(scale|\w+\.({_GFX950_SHAPES}))|smfmac\.\w+\.({_GFX950_SPARSE_SHAPES})": "gfx950",
        r"permlane\d+\.swap|ds\.read\.tr|cvt\.scalef32": "gfx950",
        r"cvt\..*(bf|fp)8": "gfx9[45]|gfx12",
        r"wmma|permlanex16": "gfx1",
        r"swmmac|wmma\..*(8[_.]|x32\.iu4)|global\.load\.tr|wave\.id": "gfx12",
        r"s\.(barrier\.|wait\.|get\.barrier)": "gfx12",
        r"wmma\.(scale|.*x(4|64|128)\.|.*x32\.b?f16)|swmmac\..*(x128|x64\.b?f16)": _NO_CHIP,
        r"cluster\.|tensor\.|tanh|\w+\.prefetch|cvt\.scale(\.|f32\.(sr\.)?pk(8|16))": _NO_CHIP,
        r"ds\.(atomic|load\.tr)|global\.load\.(tr[46]|async\.to)": _NO_CHIP,
        r"s\.(wait\.(async|tensor)|get\.named|wakeup)": _NO_CHIP,
    },
}

_INTRINSIC_DIALECTS = {"llvm.nvvm.": "nvvm", "llvm.amdgcn.": "rocdl"}

_FP8_FORMATS: Mapping[str, Feature] = {
    "f8E4M3FN": "fp8", "f8E5M2": "fp8", "f8E4M3FNUZ": "fp8_fnuz", "f8E5M2FNUZ": "fp8_fnuz",
}  # fmt: skip


def converts_in_hardware(target: Target, element: ir.Type) -> bool:
    feature = _FP8_FORMATS.get(str(element))
    return feature is not None and target.has(feature)


def _packs_fp8(target: Target, op: ir.Operation) -> bool:
    packed = op.operands[0] if op.name == "amdgpu.ext_packed_fp8" else op.result
    return converts_in_hardware(target, ir.element_type(packed.type))


def _buffer_fadd(target: Target, op: ir.Operation) -> bool:
    return ir.element_type(op.operands[0].type) != ir.BF16Type.get() or target.has("fp8")


def _mfma(target: Target, op: ir.Operation) -> bool:
    """The chips that have fp8 dropped some older forms."""
    operand, is_single = str(op.operands[0].type), ir.attribute(op, "blocks", 1) == 1
    is_old = operand == "vector<2xbf16>" or (operand == "vector<4xi8>" and is_single)
    if "reducePrecision" in op.attributes:
        return target.has("fp8_fnuz")
    return not (is_old and (target.has("fp8_fnuz") or target.has("fp8")))


def _wmma(target: Target, op: ir.Operation) -> bool:
    """Before gfx12, both halves of a subgroup hold the operands, and every result takes a word."""
    operand, result = op.operands[0].type, op.result.type
    if not isinstance(operand, ir.VectorType):
        return True
    copies = 1 if target.has("wmma_gfx12") else 2
    padding = copies if ir.bit_width(result.element_type) == 16 else 1
    rows, columns, depth = (ir.attribute(op, name) for name in "mnk")
    held = operand.shape[0] * target.subgroup_size, result.shape[0] * target.subgroup_size
    return bool(held == (rows * depth * copies, rows * columns * padding))


def _dpp(target: Target, op: ir.Operation) -> bool:
    return target.has("mfma") or not enum_case(op, "kind").startswith(("row_bcast", "wave_"))


def _buffer_fmax(target: Target, op: ir.Operation) -> bool:
    return ir.bit_width(op.operands[0].type) == (64 if target.has("mfma") else 32)


def _wmma_instruction(target: Target, op: ir.Operation) -> bool:
    element_bits = int(op.name[-2:] if op.name.endswith("16") else op.name[-1])
    elements = 8 if target.has("wmma_gfx12") else 16
    return ir.bit_width(op.operands[0].type) == max(elements * element_bits, 32)


def _redux(target: Target, op: ir.Operation) -> bool:
    is_integer = isinstance(op.result.type, ir.IntegerType)
    return is_integer or re.fullmatch(r"sm_10\d[af]", target.chip) is not None


def _tf32(target: Target, op: ir.Operation) -> bool:
    """Before Hopper, it rounds ties away from zero and in no other way."""
    return target.has("clusters") or ("rnd" in op.attributes and enum_case(op, "rnd") == "rna")


_WMMA_TYPES = ("f32.16x16x16.f16", "f32.16x16x16.bf16", "f16.16x16x16.f16", "bf16.16x16x16.bf16",
               "i32.16x16x16.iu8", "i32.16x16x16.iu4")  # fmt: skip

_FORMS: Mapping[str, Callable[[Target, ir.Operation], bool]] = {
    "amdgpu.mfma": _mfma,
    "amdgpu.wmma": _wmma,
    "amdgpu.dpp": _dpp,
    "amdgpu.ext_packed_fp8": _packs_fp8,
    "amdgpu.packed_trunc_2xfp8": _packs_fp8,
    "amdgpu.packed_stoch_round_fp8": _packs_fp8,
    "amdgpu.raw_buffer_atomic_fadd": _buffer_fadd,
    "amdgpu.raw_buffer_atomic_fmax": _buffer_fmax,
    "nvvm.redux.sync": _redux,
    "nvvm.convert.float.to.tf32": _tf32,
    **{f"rocdl.wmma.{types}": _wmma_instruction for types in _WMMA_TYPES},
    "rocdl.ballot": lambda target, op: ir.bit_width(op.result.type) >= target.subgroup_size,
}


def what_is_lacking(target: Target, op: ir.Operation) -> str | None:
    """The op or the form of it that keeps `target` from running `op`, if any."""
    name = op.name
    if name in ("llvm.call_intrinsic", "llvm.call"):
        name = ir.attribute(op, "intrin" if name == "llvm.call_intrinsic" else "callee", "")
        return None if _has_intrinsic(target, name) else f"'{name}'"
    if not _has_op(target.chip, name):
        return f"'{name}'"
    return None if name not in _FORMS or _FORMS[name](target, op) else f"this form of '{name}'"


def _has_intrinsic(target: Target, name: str) -> bool:
    """Most ops of a vendor's dialect are named after their intrinsics."""
    return all(
        dialect == target.dialect and _has_op(target.chip, name.replace(start, f"{dialect}."))
        for start, dialect in _INTRINSIC_DIALECTS.items()
        if name.startswith(start)
    )


@cache
def _has_op(chip: str, name: str) -> bool:
    dialect, _, rest = name.partition(".")
    needed = (need for start, needs in _NEEDS.items() if name.startswith(start) for need in needs)
    limits = (chips for ops, chips in _CHIPS.get(dialect, {}).items() if re.match(ops, rest))
    return all(map(get_target(chip).has, needed)) and all(re.match(c, chip) for c in limits)
