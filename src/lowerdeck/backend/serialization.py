"""From `llvm.func`s to LLVM IR, assembly and code objects, through IREE's serializers."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.backend.hal_target import executable_target
from lowerdeck.errors import CompileError, Diagnostic
from lowerdeck.files import read_bytes
from lowerdeck.ir import bindings
from lowerdeck.targets import Target

_SUFFIXES = {".ptx": "assembly", ".rocmasm": "assembly", ".hsaco": "code", ".optimized.ll": "llvm"}


@dataclass(frozen=True)
class Serialized:
    """What one run of a serializer wrote. A part that it did not write is empty."""

    assembly: str = ""
    code_object: bytes = b""
    llvm: str = ""


def serialize(
    gpu_modules: Sequence[ir.Operation],
    target: Target,
    *,
    only: Collection[str] | None = None,
    intermediates: bool = False,
) -> Serialized:
    """Compiles the kernels of `gpu_modules`, or those named by `only`, into one unit.

    LLVM IR and AMD assembly are `intermediates`: they cost time, so they must be asked for.
    """
    with ir.default_context(), ir.Location.unknown():
        executable = _executable(gpu_modules, target, only)
        with tempfile.TemporaryDirectory(prefix="lowerdeck-") as folder:
            _run_serializer(executable, folder, intermediates=intermediates)
            parts = {
                part: read_bytes(os.path.join(folder, file))
                for file in os.listdir(folder)
                for suffix, part in _SUFFIXES.items()
                if file.endswith(suffix)
            }
    return Serialized(
        assembly=_without_header(parts.get("assembly", b"")),
        code_object=parts.get("code", b""),
        llvm=_without_header(parts.get("llvm", b"")),
    )


def _without_header(dump: bytes) -> str:
    """AMD's dumps start with a paragraph about IREE's own files."""
    return (dump.partition(b"\n\n")[2] if dump.startswith(b"; To reproduce") else dump).decode()


def _executable(
    gpu_modules: Sequence[ir.Operation], target: Target, only: Collection[str] | None
) -> ir.Module:
    members: dict[str, ir.Operation] = {}
    for gpu_module in gpu_modules:
        for op in ir.ops_in(ir.body(gpu_module)):
            if only is None or not ir.is_kernel(op) or ir.symbol_name(op) in only:
                # Modules may declare the same library function or dynamic pool.
                members.setdefault(ir.symbol_name(op), op)
    exports = [
        f"hal.executable.export public @{op.attributes['sym_name']} ordinal({ordinal}) "
        "layout(#hal.pipeline.layout<bindings = []>) "
        f"attributes {{subgroup_size = {target.subgroup_size} : index}}"
        for ordinal, op in enumerate(op for op in members.values() if ir.is_kernel(op))
    ]
    executable = ir.Module.parse(
        f"hal.executable public @kernels {{ hal.executable.variant public @{target.chip} "
        f"target({executable_target(target)}) {{ {' '.join(exports)} builtin.module {{}} }} }}"
    )
    inner = ir.find(executable, "builtin.module")[-1]
    for op in members.values():
        copy = op.clone(ir.InsertionPoint(ir.body(inner))).operation
        if "gpu.kernel" in copy.attributes:
            del copy.attributes["gpu.kernel"]
    return executable


def _run_serializer(executable: ir.Module, folder: str, *, intermediates: bool) -> None:
    session = bindings.iree_session()
    session.set_flags(
        f"--iree-hal-dump-executable-binaries-to={folder}",
        f"--iree-hal-dump-executable-intermediates-to={folder if intermediates else ''}",
    )
    library = bindings.iree_api()._dylib
    with session.invocation() as invocation, ir.native_diagnostics(executable.context) as errors:
        # Entering any earlier would run IREE's own code generation, for one thread a block.
        handle = ctypes.c_void_p(invocation._inv_p)
        library.ireeCompilerInvocationSetCompileFromPhase(handle, b"executable-targets")
        library.ireeCompilerInvocationSetCompileToPhase(handle, b"hal")
        invocation.import_module(executable.operation)
        if not invocation.execute():
            raise CompileError(errors or [Diagnostic("error", None, "code generation failed")])
