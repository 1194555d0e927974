"""Floating-point operations that NumPy lacks, each rounded once.

The tool is rounding to odd: a wide result whose last bit records that it is inexact can be rounded
again to a type at least two bits narrower, with the outcome of a single rounding.
"""

from __future__ import annotations

import math
from fractions import Fraction
from typing import Any

import numpy as np

from lowerdeck.simulator.values import Array

_SPLITTER = 2.0**27 + 1
_SAFE_RANGE = (2.0**-900, 2.0**900)
"""Products of these magnitudes split into two doubles without overflow or underflow."""


def _to_odd(rounded: Array, error: Array) -> Array:
    """Redo the rounding that gave `rounded`, which lies `error` below the exact value."""
    inexact = np.abs(error) > 0
    if not inexact.any():
        return rounded
    too_large = inexact & (np.signbit(error) != np.signbit(rounded))
    bits = rounded.view(f"u{rounded.itemsize}")
    odd: Array = ((bits - too_large) | inexact).view(rounded.dtype)
    return odd


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def _halves(a: Array) -> tuple[Array, Array]:
    scaled = a * _SPLITTER
    high = scaled - (scaled - a)
    return high, a - high


def convert(value: Array, dtype: np.dtype[Any]) -> Array:
    """Integers or floats as the nearest values of a float type."""
    if dtype.itemsize >= 4 or value.dtype == np.float32:
        return value.astype(dtype)
    # The conversions to bf16 and fp8 pass through f32, which would round twice.
    exact: Array = value.astype(np.longdouble if value.dtype.kind in "iu" else np.float64)
    single = exact.astype(np.float32)
    return _to_odd(single, exact - single).astype(dtype)


def fma(a: Array, b: Array, c: Array) -> Array:
    if c.dtype == np.float64:
        return _fma_of_doubles(*np.broadcast_arrays(a, b, c))
    product = a.astype(np.float64) * b.astype(np.float64)
    return convert(_to_odd(*_two_sum(product, c.astype(np.float64))), c.dtype)


def _fma_of_doubles(a: Array, b: Array, c: Array) -> Array:
    """Boldo and Melquiond's emulation, with exact fractions at the ends of the exponent range."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product_error = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, total_error = _two_sum(c, product)
    result: Array = total + _to_odd(*_two_sum(total_error, product_error))
    finite_factors = np.isfinite(a) & np.isfinite(b)
    result = np.where(finite_factors & np.isinf(c), c, result)
    result = np.where(~finite_factors | (a == 0) | (b == 0), product + c, result)
    safe = (np.abs(product) > _SAFE_RANGE[0]) & (np.abs(product) < _SAFE_RANGE[1])
    extreme = finite_factors & np.isfinite(c) & (a != 0) & (b != 0) & ~(safe & np.isfinite(result))
    result[extreme] = list(map(_exact_fma, a[extreme], b[extreme], c[extreme]))
    return result


def _exact_fma(a: float, b: float, c: float) -> float:
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def flush_to_zero(value: Array) -> Array:
    """An f32 with subnormal numbers replaced by zeros of their sign."""
    return np.where(np.abs(value) < np.finfo(np.float32).tiny, value * 0, value)
