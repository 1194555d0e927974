"""A NumPy model of partitioned_copy_f16.mlir."""

from harness.workloads import Random

SIZES = {"small": (8192,), "odd": (3 * 2048,), "large": (2**27,), "large-odd": (2**27 - 2048,)}


def inputs(n):
    return Random((n,), "f16"), Random((n,), "f16")


def reference(x, out):
    out[:] = x


def bytes_moved(n):
    return 4 * n
