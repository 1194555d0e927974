"""A NumPy model of attention_scores_f32.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {
    "small": (2, 32, 16),
    "odd": (3, 21, 13),
    "large": (32, 1024, 64),
    "large-odd": (31, 1021, 63),
}
TOLERANCE = 1e-5


def inputs(heads, tokens, depth):
    vectors = Random((heads, tokens, depth), "f32")
    return vectors, vectors, Random((heads, tokens, tokens), "f32")


def reference(q, keys, out):
    out[:] = q.astype(np.float64) @ keys.transpose(0, 2, 1) / 8
