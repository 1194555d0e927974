"""The files of test/cases give on a GPU what they give on the simulator."""

import numpy as np
import pytest
from simulator.test_simulated_workloads import CASES, fresh

import lowerdeck


@pytest.mark.gpu
@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize("name", CASES)
def test_result_is_right(repository, name, opt_level):
    case = CASES[name]("sm_90") if callable(CASES[name]) else CASES[name]
    expected = case.model(*fresh(case.arguments))
    program = lowerdeck.compile(repository / f"test/cases/{name}.mlir", "sm_90", opt_level)
    for kernel in program.kernels.values():
        arguments = fresh(case.arguments)
        shape = {"grid": (case.blocks, 1, 1), "block": (case.threads, 1, 1)}
        kernel.launch(*arguments, **shape, dynamic_shared_bytes=case.dynamic_bytes, device="cuda")
        for result, wanted in zip(arguments[-len(expected) :], expected, strict=True):
            np.testing.assert_allclose(result, wanted, rtol=0, atol=case.tolerance)
