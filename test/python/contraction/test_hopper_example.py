import numpy as np
import pytest

import lowerdeck
from lowerdeck.simulator.check.checker import check


@pytest.fixture(scope="module")
def program(repository):
    return lowerdeck.compile(repository / "examples" / "hopper_matmul.mlir", "sm_90a")


def multiply(program, m, n, k, device):
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, shape).astype(np.float16) for shape in [(m, k), (k, n)])
    c = np.full((m, n), np.nan, np.float32)
    program.run("main", a, b, c, device=device)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.astype(np.float32))


def test_example_is_right_and_has_no_race(program):
    assert check(lambda device: multiply(program, 256, 128, 200, device), seeds=(None, 1)) == []


def test_an_array_that_tma_cannot_describe_is_refused(program):
    with pytest.raises(lowerdeck.Error, match="strides that are multiples of 16 bytes"):
        multiply(program, 128, 128, 63, "sim")


@pytest.mark.gpu
def test_example_on_a_gpu(program):
    multiply(program, 1024, 1536, 1000, "cuda")
