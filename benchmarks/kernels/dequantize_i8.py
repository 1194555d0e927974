"""A NumPy model of dequantize_i8.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (8192,), "odd": (3001,), "large": (2**27,), "large-odd": (2**27 - 3,)}
GROUP = 128


def inputs(n):
    return Random((n,), "i8", -128, 128), Random((-(-n // GROUP),), "f16"), Random((n,), "f16")


def reference(q, scale, out):
    out[:] = q.astype(np.float16) * scale[np.arange(len(q)) // GROUP]


def bytes_moved(n):
    return 3 * n + 2 * -(-n // GROUP)
