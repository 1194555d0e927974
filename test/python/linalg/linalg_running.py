"""Runs compiled linalg on the simulator, under its checker."""

import numpy as np

import lowerdeck
from lowerdeck.simulator.check.checker import check

CHIPS = ("sm_80", "sm_90a", "gfx942", "gfx1100")

_TOLERANCES = {"bfloat16": 1e-2, "float16": 2e-3, "float32": 1e-4, "float64": 1e-4}


def run_checked(program, arguments, name="main", *, in_place=False):
    """The results of a run that has no race, bad access or leak, and writes no tensor argument."""
    before = [np.copy(argument) for argument in arguments]
    results = []
    findings = check(
        lambda device: results.extend(program.run(name, *arguments, device=device)), seeds=(None,)
    )
    assert not findings, "\n".join(map(str, findings))
    for argument, original in zip(arguments, [] if in_place else before, strict=False):
        np.testing.assert_array_equal(argument, original)
    return results


def assert_close(actual, expected):
    """To within the rounding of the result's type, relative to its largest element."""
    actual, expected = np.asarray(actual), np.asarray(expected, np.float64)
    tolerance = _TOLERANCES.get(actual.dtype.name, 0)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(
        actual.astype(np.float64), expected, 0, tolerance * scale, strict=True
    )


def check_graph(graph, outputs, chip, **options):
    """Compiles and runs `graph`, compares with NumPy, and returns the program."""
    program = lowerdeck.compile(graph.text(*outputs), chip, **options).specialised_at_any_size()
    results = run_checked(program, [tensor.value for tensor in graph.inputs])
    for result, output in zip(results, outputs, strict=True):
        assert_close(result, output.value)
    return program
