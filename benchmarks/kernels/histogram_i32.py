"""A NumPy model of histogram_i32.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (8192,), "odd": (3001,), "large": (2**27,), "large-odd": (2**27 - 3,)}


def inputs(n):
    return Random((n,), "i8", -128, 128), Random((256,), "i32", 0, 10)


def reference(data, bins):
    bins += np.bincount(data.view(np.uint8), minlength=256)


def bytes_moved(n):
    return n
