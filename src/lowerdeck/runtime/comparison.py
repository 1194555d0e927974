"""Compares a result with what was expected, within a tolerance."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lowerdeck.runtime.elements import element_of
from lowerdeck.runtime.values import Array, describe_type

_DEFAULT_TOLERANCES = {
    "f64": 1e-12, "f32": 1e-5, "f16": 2e-3, "bf16": 1.6e-2,
    "complex<f64>": 1e-12, "complex<f32>": 1e-5,
}  # fmt: skip


@dataclass(frozen=True)
class Tolerance:
    """Values agree if `|actual - expected| <= absolute + relative * |expected|`.

    Where both are None, each is a few units in the last place of the type, and 0 for integers
    and 8-bit floats. NaN agrees with NaN alone, and an infinity with itself alone.
    """

    absolute: float | None = None
    relative: float | None = None


EXACT = Tolerance(0, 0)


def mismatches(actual: Array, expected: Array, tolerance: Tolerance) -> Array:
    """Whether each element differs. The arrays have one shape and one type."""
    element = element_of(actual.dtype)
    absolute, relative = tolerance.absolute or 0, tolerance.relative or 0
    if tolerance == Tolerance():
        absolute = relative = _DEFAULT_TOLERANCES.get(element.name, 0)
    if element.kind == "integer" and not absolute and not relative:
        return np.asarray(actual != expected)
    wide = np.complex128 if element.kind == "complex" else np.float64
    with np.errstate(all="ignore"):
        close = np.isclose(actual.astype(wide), expected.astype(wide), relative, absolute, True)
    return np.asarray(~close)


def compare(actual: Array, expected: Array, tolerance: Tolerance) -> str | None:
    """What differs, or None if nothing does."""
    ours, theirs = element_of(actual.dtype), element_of(expected.dtype)
    if actual.shape != expected.shape or not (ours.accepts(theirs) or theirs.accepts(ours)):
        return f"it is {describe_type(actual)}, but {describe_type(expected)} was expected"
    expected = expected.view(actual.dtype)
    wrong = mismatches(actual, expected, tolerance)
    if not wrong.any():
        return None
    first = np.unravel_index(wrong.argmax(), wrong.shape)
    return (
        f"{np.count_nonzero(wrong)} of {wrong.size} elements differ; the first, at "
        f"{[*map(int, first)]}, is {actual[first]!s} where {expected[first]!s} was expected"
    )
