"""A NumPy model of softmax_f16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (8, 256), "odd": (7, 77), "large": (131072, 1024), "large-odd": (131071, 1021)}
TOLERANCE = 1e-3


def inputs(rows, columns):
    return Random((rows, columns), "f16", -4, 4), Random((rows, columns), "f16")


def reference(x, out):
    weights = np.exp(x.astype(np.float64))
    out[:] = weights / weights.sum(axis=1, keepdims=True)


def bytes_moved(rows, columns):
    return 4 * rows * columns
