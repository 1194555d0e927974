"""A NumPy model of channels_last_f16.mlir."""

from harness.workloads import Random

SIZES = {
    "small": (2, 32, 48),
    "odd": (3, 13, 35),
    "large": (128, 256, 3136),
    "large-odd": (127, 255, 3025),
}


def inputs(images, channels, pixels):
    return Random((images, channels, pixels), "f16"), Random((images, pixels, channels), "f16")


def reference(x, out):
    out[:] = x.transpose(0, 2, 1)


def bytes_moved(images, channels, pixels):
    return 4 * images * channels * pixels
