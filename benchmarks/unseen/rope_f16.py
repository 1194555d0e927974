"""A NumPy model of rope_f16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {
    "small": (8, 4, 32),
    "odd": (7, 3, 19),
    "large": (32768, 32, 64),
    "large-odd": (32767, 33, 63),
}


def inputs(tokens, heads, pairs):
    angles = [Random((tokens, pairs), "f32")] * 2
    return Random((tokens, heads, 2 * pairs), "f16"), *angles


def reference(x, cos, sin):
    a, b = x[..., ::2].astype(np.float32), x[..., 1::2].astype(np.float32)
    x[..., ::2] = a * cos[:, None] - b * sin[:, None]
    x[..., 1::2] = a * sin[:, None] + b * cos[:, None]


def bytes_moved(tokens, heads, pairs):
    return 8 * tokens * pairs * (heads + 1)
