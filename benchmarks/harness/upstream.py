"""The peer: the same source through upstream MLIR's own pipeline."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

import lowerdeck
from lowerdeck import ir
from lowerdeck.errors import Error, MissingDependencyError
from lowerdeck.files import write_atomically
from lowerdeck.runtime.program import Program
from lowerdeck.runtime.ptxas import find_ptxas
from lowerdeck.targets import get_target

_PIPELINE = (
    "builtin.module(gpu-kernel-outlining,convert-vector-to-scf,convert-scf-to-cf,"
    "expand-strided-metadata,lower-affine,{attach},canonicalize,cse,"
    "gpu.module({convert},canonicalize,cse,reconcile-unrealized-casts),"
    "gpu-module-to-binary{{format=isa}})"
)
_VENDOR_PASSES = {
    "nvvm": ("nvvm-attach-target{chip=CHIP features=+ptx80 O=3}", "convert-gpu-to-nvvm"),
    "rocdl": (
        "rocdl-attach-target{chip=CHIP O=3 wave64=WAVE64}",
        "convert-gpu-to-rocdl{chipset=CHIP}",
    ),
}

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

    @property
    def pipeline(self) -> str:
        target = get_target(self.chip)
        attach, convert = _VENDOR_PASSES[target.dialect]
        text = _PIPELINE.format(attach=attach, convert=convert).replace("CHIP", self.chip)
        return text.replace("WAVE64", str(target.subgroup_size == 64).lower())

    def assembly(self, source: Path) -> str:
        """PTX or AMD assembly, from the folder if it is there."""
        if self.folder is None:
            return self._assemble(source)
        digest = hashlib.sha256(source.read_bytes() + self.pipeline.encode()).hexdigest()[:12]
        saved = self.folder / f"{source.stem}.{self.chip}.{digest}.ptx"
        if not saved.exists():
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(saved, self._assemble(source))
        return saved.read_text()

    def program(self, source: Path) -> Program:
        """Upstream's kernels behind lowerdeck's launcher, so that only device code differs."""
        # lowerdeck would sink sizes into a `gpu.launch`, and so give its kernel other arguments.
        module = ir.parse(source.read_text())
        ir.run_native(module, "gpu-kernel-outlining")
        plain = lowerdeck.compile(ir.to_text(module), self.chip, opt_level=0)
        # Upstream's workgroup buffers are static, so a launch adds nothing for them.
        specs = [replace(s, entries=(replace(s.entries[-1], shared_bytes=0),)) for s in plain.specs]
        code = _UpstreamCode(self.assembly(source))
        return Program(plain.target, code, specs, plain.functions.values())

    def run(self, source: Path) -> str:
        """What `mlir-opt` prints. Nothing else is done, so that this can be timed."""
        command = [self.mlir_opt, str(source), f"--pass-pipeline={self.pipeline}"]
        try:
            result = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        except FileNotFoundError:
            raise MissingDependencyError(
                f"{self.mlir_opt} was not found: give --mlir-opt, or --upstream-ptx with a folder "
                f"that was filled for {source.name} on another machine"
            ) from None
        if result.returncode:
            raise Error(f"upstream refuses {source.name}:\n{result.stderr[:2000]}")
        return result.stdout

    def _assemble(self, source: Path) -> str:
        modules = map(_unescape, _ASSEMBLY.findall(self.run(source)))
        assembly = _MODULE_SEPARATOR.join(modules)
        if re.search(r"\.extern [^;]*__nv_", assembly):
            raise MissingDependencyError("upstream found no libdevice: set CUDA_HOME to a toolkit")
        return assembly

    @cached_property
    def _environment(self) -> dict[str, str]:
        """Where the user names no toolkit, upstream links the device libraries that we do."""
        if get_target(self.chip).dialect == "nvvm":
            return {"CUDA_HOME": str(Path(find_ptxas()).resolve().parents[1]), **os.environ}
        return {"ROCM_PATH": _rocm_folder().name, **os.environ}


@cache
def _rocm_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder laid out as ROCm is, with the device libraries of IREE's wheel."""
    folder = tempfile.TemporaryDirectory(prefix="lowerdeck-rocm-")
    library = next(
        file for file in metadata.files("iree-base-compiler") or () if file.name == "ocml.bc"
    )
    bitcode = Path(folder.name, "amdgcn", "bitcode")
    bitcode.parent.mkdir()
    bitcode.symlink_to(Path(library.locate()).parent)
    return folder


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1][1:] else found[1], text)
