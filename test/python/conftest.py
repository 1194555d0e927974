import ctypes
import functools
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["LOWERDECK_CACHE"] = "off"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@functools.cache
def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not has_gpu():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).parents[2]


@pytest.fixture
def command(tmp_path):
    """Runs `lowerdeck` or `lowerdeck-opt` in an empty folder. No run may end in a traceback."""

    def run(*words, env=None, **options):
        tools = os.pathsep.join([os.environ["PATH"], sysconfig.get_path("scripts")])
        result = subprocess.run(
            list(map(str, words)),
            cwd=tmp_path,
            env={**os.environ, "PATH": tools, **(env or {})},
            capture_output=True,
            text=True,
            **options,
        )
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def axpy(repository):
    return repository / "benchmarks/kernels/axpy_f32.mlir"


@pytest.fixture(scope="session")
def faulty_plugin(repository):
    return repository / "test/tools/Inputs/faulty_passes.py"


@pytest.fixture(scope="session")
def two_kernels(repository):
    """The faulty plugin fails on the second."""
    return repository / "test/tools/Inputs/two-kernels.mlir"
