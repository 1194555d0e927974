"""A NumPy model of matmul_tiled_f32.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {
    "small": (64, 64, 64),
    "odd": (48, 80, 48),
    "large": (2048, 2048, 2048),
    "large-odd": (2032, 2000, 2064),
}
TOLERANCE = 1e-5


def inputs(m, n, k):
    return Random((m, k), "f32"), Random((k, n), "f32"), Random((m, n), "f32")


def reference(a, b, c):
    c[:] = a.astype(np.float64) @ b
