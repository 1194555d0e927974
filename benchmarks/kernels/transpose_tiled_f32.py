"""A NumPy model of transpose_tiled_f32.mlir."""

from harness.workloads import Random

SIZES = {"small": (64, 128), "odd": (96, 32), "large": (8192, 8192), "large-odd": (8160, 8224)}


def inputs(rows, columns):
    return Random((rows, columns), "f32"), Random((columns, rows), "f32")


def reference(x, out):
    out[:] = x.T


def bytes_moved(rows, columns):
    return 8 * rows * columns
