"""Tests on upstream's bindings. `.ci/upstream-hosts` installs them and runs this file."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from lowerdeck.runtime.ptxas import assemble
from lowerdeck.targets import get_target

HOSTS = Path(os.environ.get("LOWERDECK_TEST_HOSTS", ""))
INPUTS = Path(__file__).parent / "Inputs"

pytestmark = pytest.mark.skipif(not HOSTS.name, reason="needs the hosts of .ci/upstream-hosts")

GPU_LOWERING = ["--convert-vector-to-llvm", "--gpu-to-llvm", "--reconcile-unrealized-casts"]
PROGRAMS = [
    *(
        (name, [f"--sparsifier=enable-runtime-library={library}"])
        for name in ("sparse_convert", "sparse_calls", "sparse_construction")
        for library in ("true", "false")
    ),
    ("memref_paths", ["--sparsifier"]),
    ("gpu_synchronous", ["--gpu-async-region", *GPU_LOWERING]),
    ("gpu_asynchronous", GPU_LOWERING),
]


def on_host(version):
    path = os.pathsep.join([str(HOSTS / f"mlir{version}" / "bin"), os.environ["PATH"]])
    return {"LOWERDECK_MLIR": "upstream", "PATH": path}


@pytest.fixture
def opt(command):
    return lambda version, *words: command("lowerdeck-opt", *words, env=on_host(version))


@pytest.fixture
def run_under_valgrind(opt, tmp_path):
    """Builds a program for the CPU, and gives what it prints and what valgrind says."""
    tools, libraries = HOSTS / "mlir19" / "bin", HOSTS / "mlir19" / "lib"
    link = [f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lmlir_c_runner_utils"]

    def run(program, passes):
        lowered = opt(19, program, *passes, "-o", "lowered.mlir")
        assert (lowered.returncode, lowered.stderr) == (0, "")
        for step in [
            [tools / "mlir-translate", "--mlir-to-llvmir", "lowered.mlir", "-o", "program.ll"],
            [tools / "llc", "-O0", "--relocation-model=pic", "--filetype=obj", "program.ll"],
            ["cc", "program.o", INPUTS / "gpu_runtime.c", *link, "-o", "program"],
        ]:
            subprocess.run(step, cwd=tmp_path, check=True)
        result = subprocess.run(
            ["valgrind", "--quiet", "--leak-check=full", tmp_path / "program"],
            env={**os.environ, "TENSOR0": str(INPUTS / "matrix.mtx")},
            capture_output=True,
            text=True,
        )
        return result.stdout, result.stderr

    return run


@pytest.mark.parametrize(("name", "lowering"), PROGRAMS)
def test_leaks_are_found_and_mended(opt, run_under_valgrind, name, lowering):
    program = INPUTS / f"{name}.mlir"
    lines = enumerate(program.read_text().splitlines(), start=1)
    checked = opt(19, program, "--check-leaks")
    reported = sorted(map(int, re.findall(r":(\d+):\d+: error: leak", checked.stderr)))
    assert checked.returncode == 1
    assert reported == [number for number, line in lines if line.endswith("// LEAK")]

    printed, complaints = run_under_valgrind(program, lowering)
    assert printed
    assert "definitely lost" in complaints
    mending = ["--insert-deallocs", "--check-leaks"]
    assert run_under_valgrind(program, [*mending, *lowering]) == (printed, "")


@pytest.mark.parametrize("version", [19, 22])
def test_the_hosts_have_no_iree(command, version):
    probe = "import importlib.util, lowerdeck.ir; print(importlib.util.find_spec('iree'))"
    assert command("python", "-c", probe, env=on_host(version)).stdout == "None\n"


def test_a_workgroup_alloc_and_dealloc_reach_ptx(opt, repository):
    kernel = repository / "test/cases/shared-alloc-dealloc.mlir"
    ours = "drop-shared-memory-deallocs,cast-address-spaces,convert-to-dynamic-shared-memory"
    upstream = (
        "nvvm-attach-target{chip=sm_90 features=+ptx80},"
        "gpu.module(convert-gpu-to-nvvm,reconcile-unrealized-casts),"
        "gpu-module-to-binary{format=isa}"
    )
    refused = opt(22, kernel, f"--pass-pipeline=builtin.module({upstream})")
    assert refused.returncode == 1
    assert "memref.dealloc %tile" in refused.stderr

    lowered = opt(22, kernel, f"--pass-pipeline=builtin.module({ours},{upstream})")
    escaped = re.search(r'assembly = "([^"]*)"', lowered.stdout)[1]
    ptx = re.sub(r"\\([0-9A-F]{2})", lambda digits: chr(int(digits[1], 16)), escaped)
    assert "st.shared" in ptx
    assert "malloc" not in ptx
    assert list(assemble(ptx.rstrip("\0"), get_target("sm_90"))[1]) == ["reverse"]


@pytest.mark.parametrize(
    ("version", "flag", "message"),
    [
        (19, "--drop-shared-memory-deallocs", "needs the bindings of MLIR 22 or later"),
        (22, "--lower-to-nvvm", "needs IREE's back end"),
    ],
)
def test_what_a_host_lacks_is_named(opt, repository, version, flag, message):
    result = opt(version, repository / "test/cases/shared-alloc-dealloc.mlir", flag)
    assert result.returncode == 1
    assert message in result.stderr


def test_the_page_on_your_own_mlir_runs_as_written(command, repository, tmp_path):
    page = (repository / "docs/your-own-mlir.md").read_text()
    files = re.findall(r"^```\w+ title=(\S+)\n(.*?)^```", page, re.M | re.S)
    scripts = re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)
    for name, text in files:
        (tmp_path / name).write_text(text)
    results = [command("bash", "-e", "-c", script, env=on_host(22)) for script in scripts]
    assert [(result.returncode, result.stderr) for result in results] == [(0, "")] * 2
    for result in results:
        assert "llvm.func @reverse" in result.stdout
        assert "@free" not in result.stdout
