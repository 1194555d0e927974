"""Refuses, at its source line, what the back end would crash on or get wrong."""

from __future__ import annotations

from math import prod
from operator import gt

from lowerdeck import ir
from lowerdeck.errors import CompileError
from lowerdeck.ir.launch_shape import LaunchBounds
from lowerdeck.ir.memrefs import is_strided
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization.capabilities import what_is_lacking
from lowerdeck.passes.legalization.rules import device_code, value_types
from lowerdeck.targets import Target

MAX_VECTOR_ELEMENTS = 16384

_SHARED_DIALECTS = frozenset({
    "affine", "arith", "builtin", "cf", "complex", "func", "gpu", "index", "linalg", "llvm", "math",
    "memref", "scf", "ub", "vector",
})  # fmt: skip
_VENDOR_DIALECTS = {"nvgpu": "nvvm", "nvvm": "nvvm", "amdgpu": "rocdl", "rocdl": "rocdl"}

_HOST_OPS = frozenset({
    "gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset", "gpu.wait", "gpu.launch",
    "gpu.launch_func", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device",
})  # fmt: skip

_FLOAT_CONVERSIONS = ("arith.sitofp", "arith.uitofp", "arith.fptosi", "arith.fptoui", "math.fpowi")

_NAMED_SPACES = ("#gpu.address_space<", "#amdgpu.address_space<")
_NUMBERED_SPACES = (0, 1, 3, 4, 5, 7)


class CheckDeviceCode(TargetPass):
    """Reports the first op or type in device code that the chip lacks or that cannot be lowered.

    Code whose results nobody uses need not suit the chip, if it suits the vendor: it is removed.
    """

    name = "check-device-code"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            for name, op in _first_of_each_name(code).items():
                self._check_dialect(name, op)
            for kernel in ir.kernels(code):
                _check_kernel(kernel, self.target)
            try:
                self._check_chip(code)
            except CompileError:
                ir.run_native(code, "canonicalize")
                self._check_chip(code)

    def _check_dialect(self, name: str, op: ir.Operation) -> None:
        dialect = name.partition(".")[0]
        if name in _HOST_OPS:
            raise ir.error(op, f"'{name}' is for host code, and cannot run in a kernel")
        if _VENDOR_DIALECTS.get(dialect, self.target.dialect) != self.target.dialect:
            raise ir.error(op, f"{self.chip} lacks '{name}', which is for another vendor's chips")
        if dialect not in _SHARED_DIALECTS and dialect not in _VENDOR_DIALECTS:
            raise ir.error(op, f"cannot lower '{name}': kernels cannot use the {dialect} dialect")

    def _check_chip(self, code: ir.Operation) -> None:
        for op in ir.walk(code):
            if lack := what_is_lacking(self.target, op):
                raise ir.error(op, f"{self.chip} lacks {lack}")
        for type_, value in value_types(code).items():
            if reason := _why_unsupported(type_):
                raise ir.error(value, f"cannot lower a value of type {type_}: {reason}")
            if _is_wide_integer(type_):
                _check_wide_conversions(code)


def _check_kernel(kernel: ir.Operation, target: Target) -> None:
    if not kernel.regions[0].blocks:
        raise ir.error(kernel, "a kernel needs a body")
    ends = map(ir.terminator, kernel.regions[0].blocks)
    if any(end.name.endswith(".return") and len(end.operands) for end in ends):
        raise ir.error(kernel, "a kernel cannot return a value")
    for argument in ir.body(kernel).arguments:
        if isinstance(argument.type, ir.UnrankedMemRefType):
            raise ir.error(argument, "a kernel's memref arguments need a rank")
    block = LaunchBounds.of(kernel).block or [1, 1, 1]
    limit = target.max_threads_per_block
    if prod(block) > limit or any(map(gt, block, target.max_block)):
        message = f"{target.chip} allows blocks of {limit} threads, within {list(target.max_block)}"
        ir.warning(kernel, f"this kernel cannot be launched: its block is {block}, but {message}")


def _is_wide_integer(type_: ir.Type) -> bool:
    element = ir.element_type(type_)
    return isinstance(element, ir.IntegerType) and element.width > 64


def _check_wide_conversions(code: ir.Operation) -> None:
    """These would call the host's compiler runtime."""
    for op in ir.find(code, *_FLOAT_CONVERSIONS):
        if any(_is_wide_integer(value.type) for value in (*op.operands, op.result)):
            raise ir.error(op, f"cannot lower '{op.name}' on integers of more than 64 bits")


def _first_of_each_name(code: ir.Operation) -> dict[str, ir.Operation]:
    first: dict[str, ir.Operation] = {}
    for op in ir.walk(code):
        first.setdefault(op.name, op)
    return first


def _is_known_space(space: ir.Attribute | None) -> bool:
    if isinstance(space, ir.IntegerAttr):
        return space.value in _NUMBERED_SPACES
    return space is None or str(space).startswith(_NAMED_SPACES)


def _why_unsupported(type_: ir.Type) -> str | None:
    if isinstance(type_, ir.RankedTensorType | ir.UnrankedTensorType):
        return "a kernel works on memrefs, so bufferize it first"
    if ir.is_memref(type_) and not _is_known_space(type_.memory_space):
        return "GPUs have no such memory space"
    if isinstance(type_, ir.MemRefType) and not is_strided(type_):
        return (
            "its layout is not strided, which suits only loads and stores on a kernel's own buffer"
        )
    if ir.is_memref(type_) and str(ir.element_type(type_.element_type)).startswith("!llvm.ptr"):
        return "a memref cannot hold pointers, so keep them as integers"
    if isinstance(type_, ir.VectorType) and type_.scalable:
        return "GPUs have no scalable vectors"
    if isinstance(type_, ir.VectorType) and prod(type_.shape) > MAX_VECTOR_ELEMENTS:
        return f"the limit is {MAX_VECTOR_ELEMENTS} elements"
    if isinstance(type_, ir.ShapedType | ir.ComplexType):
        return _why_unsupported(type_.element_type)
    if str(type_) in ("tf32", "f80", "f128"):
        return "GPUs do not have that floating-point format"
    return None
