"""A NumPy model of momentum_bf16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (4096,), "odd": (1001,), "large": (2**26,), "large-odd": (2**26 - 3,)}


def inputs(length):
    halves = Random((length,), "bf16")
    return halves, Random((length,), "f32"), halves, 0.25


def reference(weights, velocity, gradient, rate):
    velocity[:] = velocity * np.float32(0.875) + gradient.astype(np.float32)
    weights[:] = weights.astype(np.float32) - np.float32(rate) * velocity


def bytes_moved(length):
    return 14 * length
