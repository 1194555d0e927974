"""Which chips have an op. LLVM aborts, with no location, on an instruction that a chip lacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from lowerdeck import ir
from lowerdeck.passes.legalization.rules import enum_case
from lowerdeck.targets import Feature, Target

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
    "nvvm.setmaxregister": ("wgmma",),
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
    "amdgpu.mfma": ("mfma",),
    "amdgpu.sparse_mfma": ("mfma",),
    "amdgpu.scaled_mfma": ("mfma", "fp8"),
    "amdgpu.gather_to_lds": ("mfma",),
    "amdgpu.wmma": ("wmma",),
    "rocdl.mfma.": ("mfma",),
    "rocdl.mfma.scale.": ("mfma", "fp8"),
    "rocdl.smfmac.": ("mfma",),
    "rocdl.wmma.": ("wmma",),
    "rocdl.permlanex16": ("wmma",),
    "rocdl.permlane16.swap": ("mfma", "fp8"),
    "rocdl.permlane32.swap": ("mfma", "fp8"),
    "rocdl.ds.read.tr": ("mfma", "fp8"),
    "rocdl.cvt.scalef32.": ("mfma", "fp8"),
    "rocdl.s.barrier.": ("wmma_gfx12",),
    "rocdl.s.wait.": ("wmma_gfx12",),
}


def _tensor_memory(target: Target, op: ir.Operation) -> bool:
    return re.fullmatch(r"sm_1[01]\d[af]", target.chip) is not None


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


_FORMS: Mapping[str, Callable[[Target, ir.Operation], bool]] = {
    "nvvm.tcgen05.": _tensor_memory,
    "amdgpu.mfma": _mfma,
    "amdgpu.wmma": _wmma,
    "amdgpu.dpp": _dpp,
    "amdgpu.raw_buffer_atomic_fmax": _buffer_fmax,
    "rocdl.ballot": lambda target, op: ir.bit_width(op.result.type) >= target.subgroup_size,
}

_RESTRICTED = (*_NEEDS, *_FORMS)


def what_is_lacking(target: Target, op: ir.Operation) -> str | None:
    """The op or the form of it that keeps `target` from running `op`, if any."""
    if not (name := op.name).startswith(_RESTRICTED):
        return None
    needed = (need for start, needs in _NEEDS.items() if name.startswith(start) for need in needs)
    if not all(map(target.has, needed)):
        return f"'{name}'"
    forms = (allows for start, allows in _FORMS.items() if name.startswith(start))
    return None if all(allows(target, op) for allows in forms) else f"this form of '{name}'"
