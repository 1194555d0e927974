"""A NumPy model of rmsnorm_f16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (8, 2048), "odd": (7, 333), "large": (16384, 8192), "large-odd": (16381, 8191)}
TOLERANCE = 1e-3


def inputs(rows, columns):
    return Random((rows, columns), "f16"), Random((columns,), "f16"), Random((rows, columns), "f16")


def reference(x, w, out):
    wide = x.astype(np.float64)
    out[:] = wide / np.sqrt((wide * wide).mean(axis=1, keepdims=True) + 1e-5) * w


def bytes_moved(rows, columns):
    return 4 * rows * columns + 2 * columns
