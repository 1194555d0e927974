"""A NumPy model of quantize_rows_i8.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (16, 128), "odd": (13, 77), "large": (16384, 8192), "large-odd": (16381, 8191)}


def inputs(rows, columns):
    x = Random((rows, columns), "f32")
    return x, Random((rows,), "f32", 50, 200), Random((rows, columns), "i8", 0, 1)


def reference(x, scales, out):
    out[:] = np.rint(np.clip(x * scales[:, None], -127, 127))


def bytes_moved(rows, columns):
    return 5 * rows * columns
