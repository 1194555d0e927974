"""The peer: the same source through upstream MLIR's own pipeline."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import lowerdeck
from lowerdeck.errors import Error, MissingDependencyError
from lowerdeck.files import write_atomically
from lowerdeck.runtime.program import Program
from lowerdeck.runtime.ptxas import find_ptxas

PIPELINE = (
    "builtin.module(gpu-kernel-outlining,convert-vector-to-scf,convert-scf-to-cf,"
    "expand-strided-metadata,lower-affine,nvvm-attach-target{{chip={chip} features=+ptx80 O=3}},"
    "canonicalize,cse,gpu.module(convert-gpu-to-nvvm,canonicalize,cse,reconcile-unrealized-casts),"
    "gpu-module-to-binary{{format=isa}})"
)

_ASSEMBLY = re.compile(r'assembly = "((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(r"\\([0-9A-F]{2}|.)")
_MODULE_SEPARATOR = "\f"


@dataclass(frozen=True, eq=False)
class _UpstreamCode:
    assembly: str
    mlir: str = ""
    binary: bytes = b""

    def image(self, symbol: str) -> bytes:
        modules = self.assembly.split(_MODULE_SEPARATOR)
        return next(ptx for ptx in modules if f".entry {symbol}(" in ptx).encode()


@dataclass(frozen=True)
class Upstream:
    chip: str
    mlir_opt: str = "mlir-opt"
    folder: Path | None = None
    """Keeps the PTX, for a machine that has no `mlir-opt`."""

    def ptx(self, source: Path) -> str:
        if self.folder is None:
            return self._compile(source)
        digest = hashlib.sha256(source.read_bytes() + PIPELINE.encode()).hexdigest()[:12]
        saved = self.folder / f"{source.stem}.{self.chip}.{digest}.ptx"
        if not saved.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(saved, self._compile(source))
        return saved.read_text()

    def program(self, source: Path) -> Program:
        """Upstream's kernels behind lowerdeck's launcher, so that only device code differs."""
        plain = lowerdeck.compile(source, self.chip, opt_level=0)
        # Upstream's workgroup buffers are static, so a launch adds nothing for them.
        specs = [replace(s, entries=(replace(s.entries[-1], shared_bytes=0),)) for s in plain.specs]
        code = _UpstreamCode(self.ptx(source))
        return Program(plain.target, code, specs, plain.functions.values())

    def _compile(self, source: Path) -> str:
        if shutil.which(self.mlir_opt) is None:
            raise MissingDependencyError(
                f"{self.mlir_opt} was not found: give --mlir-opt, or --upstream-ptx with a folder "
                f"that was filled for {source.name} on another machine"
            )
        result = subprocess.run(
            [self.mlir_opt, str(source), f"--pass-pipeline={PIPELINE.format(chip=self.chip)}"],
            env=os.environ | {"CUDA_HOME": _toolkit()},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise Error(f"upstream refuses {source.name}:\n{result.stderr[:2000]}")
        if "__nv_" in "".join(re.findall(r"\.extern [^;]*", result.stdout)):
            raise MissingDependencyError("upstream found no libdevice: set CUDA_HOME to a toolkit")
        return _MODULE_SEPARATOR.join(map(_unescape, _ASSEMBLY.findall(result.stdout)))


def _toolkit() -> str:
    """Where upstream finds libdevice: the user's toolkit, or the one in the `cubin` extra."""
    return os.environ.get("CUDA_HOME") or str(Path(find_ptxas()).resolve().parents[1])


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1][1:] else found[1], text)
