"""A NumPy model of lookup_f16.mlir."""

from harness.workloads import Random

SIZES = {"small": (4096,), "odd": (1001,), "large": (2**27,), "large-odd": (2**27 - 3,)}


def inputs(length):
    return Random((1024,), "f16"), Random((length,), "i16", 0, 1024), Random((length,), "f16")


def reference(table, codes, out):
    out[:] = table[codes]


def bytes_moved(length):
    return 4 * length
