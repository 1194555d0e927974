"""A NumPy model of depthwise_conv_f16.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {
    "small": (2, 16, 64),
    "odd": (3, 11, 37),
    "large": (8192, 112, 112),
    "large-odd": (8191, 111, 113),
}
TOLERANCE = 2e-3


def inputs(channels, rows, columns):
    image = Random((channels, rows, columns), "f16")
    return image, Random((channels, 3, 3), "f16"), image


def reference(x, w, out):
    padded = np.pad(x.astype(np.float64), ((0, 0), (1, 1), (1, 1)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(1, 2))
    out[:] = np.einsum("crxij,cij->crx", windows, w)


def bytes_moved(channels, rows, columns):
    return 4 * channels * rows * columns
