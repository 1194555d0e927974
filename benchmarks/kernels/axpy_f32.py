"""A NumPy model of axpy_f32.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (4096,), "odd": (3001,), "large": (2**26,), "large-odd": (2**26 - 3,)}


def inputs(n):
    return Random((n,), "f32"), Random((n,), "f32")


def reference(x, y):
    y[:] = 2.5 * x.astype(np.float64) + y


def bytes_moved(n):
    return 12 * n
