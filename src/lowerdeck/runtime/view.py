"""Strided views of memory: what a memref is at run time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

from lowerdeck.errors import LaunchError
from lowerdeck.runtime.elements import element_of, get_element

if TYPE_CHECKING:
    from numpy.typing import NDArray


class View(NamedTuple):
    """An array in host or device memory. It owns nothing. Strides and offset count elements."""

    address: int
    """Where the element at index zero lies."""
    element: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    writable: bool = True
    offset: int = 0
    """How far `address` is from the memref's base pointer."""

    @property
    def element_size(self) -> int:
        return get_element(self.element).size

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_contiguous(self) -> bool:
        expected = row_major_strides(self.shape)
        return not self.size or all(
            extent == 1 or stride == packed
            for extent, stride, packed in zip(self.shape, self.strides, expected, strict=True)
        )

    def span(self) -> tuple[int, int]:
        """The first byte that the view covers, and the one after its last."""
        if 0 in self.shape:
            return self.address, self.address
        low, high = 0, 1
        for extent, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                low += (extent - 1) * stride
            else:
                high += (extent - 1) * stride
        size = self.element_size
        return self.address + low * size, self.address + high * size

    def __str__(self) -> str:
        return "x".join([*map(str, self.shape), self.element])


new_view: Callable[[tuple[Any, ...]], View] = partial(tuple.__new__, View)
"""A view from all its fields, in half the time that the constructor takes."""


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def view_of(array: NDArray[Any]) -> View:
    element = element_of(array.dtype)
    if any(stride % array.itemsize for stride in array.strides):
        raise LaunchError(f"byte strides {array.strides} are not whole {element.name} elements")
    strides = tuple(stride // array.itemsize for stride in array.strides)
    return View(array.ctypes.data, element.name, array.shape, strides, array.flags.writeable)


def as_numpy(view: View, owner: object = None) -> NDArray[Any]:
    """An array over the view's own memory, which keeps `owner` alive."""
    import numpy as np

    element = get_element(view.element)
    interface = {
        "version": 3,
        "data": (view.address or element.size, not view.writable),  # Empty arrays may be null.
        "typestr": f"|V{element.size}",
        "shape": view.shape,
        "strides": tuple(stride * element.size for stride in view.strides),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(
        element.dtype
    )
