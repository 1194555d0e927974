"""A NumPy model of stencil_f32.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (64, 128), "odd": (37, 71), "large": (8192, 8192), "large-odd": (8191, 8189)}


def inputs(rows, columns):
    return Random((rows, columns), "f32"), Random((rows, columns), "f32")


def reference(x, out):
    total = x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]
    out[1:-1, 1:-1] = total * np.float32(0.2)


def bytes_moved(rows, columns):
    return 8 * rows * columns
