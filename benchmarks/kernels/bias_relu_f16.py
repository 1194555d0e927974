"""A NumPy model of bias_relu_f16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (8, 2048), "odd": (7, 333), "large": (16384, 8192), "large-odd": (16381, 8191)}


def inputs(rows, columns):
    return Random((rows, columns), "f16"), Random((columns,), "f16"), Random((rows, columns), "f16")


def reference(x, bias, out):
    out[:] = np.maximum(x + bias, 0)


def bytes_moved(rows, columns):
    return 4 * rows * columns + 2 * columns
