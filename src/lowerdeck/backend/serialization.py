"""From `llvm.func`s to LLVM IR, assembly and code objects, through IREE's serializers."""

from __future__ import annotations

import ctypes
import errno
import itertools
import os
import shutil
import tempfile
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lowerdeck import ir
from lowerdeck.backend.audit import audit_hsaco, audit_ptx
from lowerdeck.backend.hal_target import executable_target
from lowerdeck.backend.launch_queries import define_launch_queries
from lowerdeck.backend.narrow_stores import guard_narrow_stores
from lowerdeck.errors import CompileError, Diagnostic, FileError
from lowerdeck.files import read_bytes
from lowerdeck.ir import bindings
from lowerdeck.targets import Target

_STANDARD_PIPELINE = 0
_MIN_SCRATCH_BYTES = 16 << 20
_SUFFIXES = {".ptx": "assembly", ".rocmasm": "assembly", ".hsaco": "code", ".optimized.ll": "llvm"}
_USES_PER_SESSION = 200

_uses = itertools.count()


class Serialized(NamedTuple):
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
    members = _members(gpu_modules, only)
    if not any(map(ir.is_kernel, members.values())):
        raise ir.error(next(iter(gpu_modules), None), "there is no GPU kernel to compile")
    with gpu_modules[0].context, ir.Location.unknown():
        device_code = ir.Module.create()
        for op in members.values():
            copy = op.clone(ir.InsertionPoint(device_code.body)).operation
            if "gpu.kernel" in copy.attributes:
                del copy.attributes["gpu.kernel"]
    exports = [str(op.attributes["sym_name"]) for op in members.values() if ir.is_kernel(op)]
    session = _session(next(_uses) // _USES_PER_SESSION)
    with session.context, ir.Location.unknown(), ir.native_diagnostics(session.context):
        executable = _executable(ir.to_bytecode(device_code), exports, target)
    parts = _run_serializer(session, executable, intermediates=intermediates)
    serialized = Serialized(
        assembly=guard_narrow_stores(_without_header(parts.get("assembly", b""))),
        code_object=parts.get("code", b""),
        llvm=_without_header(parts.get("llvm", b"")),
    )
    if serialized.code_object:
        audit_hsaco(serialized.code_object, members)
    else:
        audit_ptx(serialized.assembly, members)
    return serialized


def _without_header(dump: bytes) -> str:
    """AMD's dumps start with a paragraph about IREE's own files."""
    return (dump.partition(b"\n\n")[2] if dump.startswith(b"; To reproduce") else dump).decode()


def _members(
    gpu_modules: Sequence[ir.Operation], only: Collection[str] | None
) -> dict[str, ir.Operation]:
    members: dict[str, ir.Operation] = {}
    for gpu_module in gpu_modules:
        for op in ir.ops_in(ir.body(gpu_module)):
            if "sym_name" not in op.attributes:
                continue
            if only is None or not ir.is_kernel(op) or ir.symbol_name(op) in only:
                # Modules may declare the same library function or dynamic pool.
                members.setdefault(ir.symbol_name(op), op)
    return members


@lru_cache(maxsize=1)
def _session(generation: int) -> Any:
    """Only a session's context knows the back ends.

    It is not the one that passes use, since IREE's clean-up passes pay for each loaded dialect.
    It keeps every binary that it has made, so a new one takes over now and then.
    """
    session = bindings.iree_api().Session()
    session.context.enable_multithreading(False)
    return session


def _executable(device_code: bytes, kernels: Sequence[str], target: Target) -> ir.Module:
    exports = " ".join(
        f"hal.executable.export public @{kernel} ordinal({ordinal}) "
        "layout(#hal.pipeline.layout<bindings = []>) "
        f"attributes {{subgroup_size = {target.subgroup_size} : index}}"
        for ordinal, kernel in enumerate(kernels)
    )
    executable = ir.Module.parse(
        f"hal.executable public @kernels {{ hal.executable.variant public @{target.chip} "
        f"target({executable_target(target)}) {{ {exports} }} }}"
    )
    [variant] = ir.find(executable, "hal.executable.variant")
    inner = ir.Module.parse(device_code)
    # Under MLIR's default layout an i64 is aligned to four bytes, and accessed in two halves.
    inner.operation.attributes["llvm.data_layout"] = ir.StringAttr.get("e-i64:64")
    define_launch_queries(inner.operation)
    inner.operation.clone(ir.InsertionPoint.at_block_terminator(ir.body(variant)))
    return executable


def _run_serializer(
    session: Any, executable: ir.Module, *, intermediates: bool
) -> dict[str, bytes]:
    """The serializers hand their work over only as dumps."""
    with _scratch_folder() as folder:
        session.set_flags(
            f"--iree-hal-dump-executable-binaries-to={folder}",
            f"--iree-hal-dump-executable-intermediates-to={folder if intermediates else ''}",
        )
        with session.invocation() as invocation:
            invocation.import_module(executable.operation)
            with ir.native_diagnostics(executable.context) as errors:
                if not _execute(invocation):
                    raise CompileError(
                        errors or [Diagnostic("error", None, "serialization failed")]
                    )
        return {
            part: read_bytes(os.path.join(folder, file))
            for file in os.listdir(folder)
            for suffix, part in _SUFFIXES.items()
            if file.endswith(suffix)
        }


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """IREE ignores a dump that it cannot write in full, so make sure of room first."""
    try:
        room = shutil.disk_usage(tempfile.gettempdir()).free
        if room < _MIN_SCRATCH_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return tempfile.TemporaryDirectory(prefix="lowerdeck-")
    except OSError as error:
        raise FileError(f"cannot write temporary files: {error.strerror}; set TMPDIR") from None


@cache
def _compiler_library() -> ctypes.PyDLL:
    """Calls through this keep the GIL, which is all that guards the context from other threads."""
    library = ctypes.PyDLL(bindings.iree_api()._dylib._name)
    library.ireeCompilerInvocationPipeline.restype = ctypes.c_bool
    return library


def _execute(invocation: Any) -> bool:
    library, handle = _compiler_library(), ctypes.c_void_p(invocation._inv_p)
    # Entering any earlier would run IREE's own code generation, for one thread a block.
    library.ireeCompilerInvocationSetCompileFromPhase(handle, b"executable-targets")
    library.ireeCompilerInvocationSetCompileToPhase(handle, b"hal")
    library.ireeCompilerInvocationSetVerifyIR(handle, False)
    return bool(library.ireeCompilerInvocationPipeline(handle, _STANDARD_PIPELINE))
