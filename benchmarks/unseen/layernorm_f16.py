"""A NumPy model of layernorm_f16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (4, 1024), "odd": (5, 333), "large": (32768, 4096), "large-odd": (32767, 4093)}
TOLERANCE = 2e-3


def inputs(rows, columns):
    matrix, row = Random((rows, columns), "f16"), Random((columns,), "f16")
    return matrix, row, row, matrix


def reference(x, gain, shift, out):
    centred = x - x.mean(axis=1, keepdims=True, dtype=np.float64)
    out[:] = centred / np.sqrt(centred.var(axis=1, keepdims=True) + 1e-5) * gain + shift


def bytes_moved(rows, columns):
    return 4 * rows * columns
