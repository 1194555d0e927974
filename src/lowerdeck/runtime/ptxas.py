"""Assembles PTX with NVIDIA's `ptxas`."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import subprocess
import tempfile

from lowerdeck.errors import CompileError, Diagnostic, MissingDependencyError
from lowerdeck.files import read_bytes, write_atomically
from lowerdeck.runtime.resources import Resources
from lowerdeck.targets import Target


def find_ptxas() -> str:
    """`LOWERDECK_PTXAS`, or else the `cubin` extra's, or else the one on the path."""
    nvidia = importlib.util.find_spec("nvidia")
    wheels = nvidia.submodule_search_locations or [] if nvidia else []
    folders = [*(os.path.join(root, "cuda_nvcc", "bin") for root in wheels), *os.get_exec_path()]
    found = shutil.which(os.environ.get("LOWERDECK_PTXAS", "ptxas"), path=os.pathsep.join(folders))
    if found is None:
        raise MissingDependencyError(
            "a cubin needs NVIDIA's ptxas: install lowerdeck with its [cubin] extra, "
            "or set LOWERDECK_PTXAS to a ptxas"
        )
    return found


def assemble(ptx: str, target: Target) -> tuple[bytes, dict[str, Resources]]:
    """The cubin, and what each entry in it takes."""
    with tempfile.TemporaryDirectory(prefix="lowerdeck-") as folder:
        write_atomically(os.path.join(folder, "kernels.ptx"), ptx)
        ptxas = os.path.abspath(find_ptxas())
        command = [ptxas, "-v", f"-arch={target.chip}", "kernels.ptx", "-o", "kernels.cubin"]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if result.returncode:
            message = f"{ptxas} refused the PTX for {target.chip}:\n{result.stderr.strip()}"
            raise CompileError([Diagnostic("error", None, message)])
        return read_bytes(os.path.join(folder, "kernels.cubin")), _read(result.stderr)


def _read(report: str) -> dict[str, Resources]:
    def number(unit: str, section: str) -> int:
        found = re.search(rf"(\d+) {unit}", section)
        return int(found[1]) if found else 0

    return {
        section.partition("'")[0]: Resources(
            registers=number("registers", section),
            spill_bytes=number("bytes spill stores", section),
            private_bytes=number("bytes stack frame", section),
            static_shared_bytes=number("bytes smem", section),
        )
        for section in report.split("Compiling entry function '")[1:]
    }
