"""A NumPy model of spmv_f32.mlir."""

import numpy as np

from harness.workloads import Random

SIZES = {"small": (256,), "odd": (133,), "large": (2**21,), "large-odd": (2**21 - 3,)}
TOLERANCE = 1e-5


def inputs(rows):
    lengths = np.random.default_rng(0).integers(0, 33, rows)
    starts = np.concatenate([[0], lengths.cumsum()]).astype(np.int32)
    entries, vector = (int(starts[-1]),), Random((rows,), "f32")
    return starts, Random(entries, "i32", 0, rows), Random(entries, "f32"), vector, vector


def reference(starts, columns, values, x, y):
    rows = np.repeat(np.arange(len(y)), np.diff(starts))
    y[:] = np.bincount(rows, values.astype(np.float64) * x[columns], len(y))
