"""Reading and making DLPack capsules."""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from lowerdeck.errors import LaunchError
from lowerdeck.runtime.device import Stream
from lowerdeck.runtime.elements import ELEMENTS, get_element
from lowerdeck.runtime.view import View, as_numpy, row_major_strides

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13

DEFAULT_STREAM = 1
"""The protocol's name for stream 0."""

_VERSIONED = b"dltensor_versioned"
_READ_ONLY = 1
_ELEMENT_NAMES = {(each.dlpack_code, each.size * 8): each.name for each in ELEMENTS.values()}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_uint64),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


class Borrowed(NamedTuple):
    """A view that is valid for as long as its capsule lives."""

    view: View
    capsule: object


def borrow(array: Any, stream: Stream | None) -> Borrowed:
    """Views `array`, once its producer has made `stream` wait for it. Host arrays take None."""
    try:
        capsule = _request_capsule(array, DEFAULT_STREAM if stream == 0 else stream)
    except (BufferError, RuntimeError, ValueError) as error:
        raise LaunchError(f"the array cannot be exported through DLPack: {error}") from error
    tensor, flags = _open(capsule)
    element = _ELEMENT_NAMES.get((tensor.code, tensor.bits))
    if element is None or tensor.lanes != 1:
        raise LaunchError(f"DLPack type {tensor.code} of {tensor.bits} bits is not supported")
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tuple(tensor.strides[: tensor.rank]) if tensor.strides else row_major_strides(shape)
    address = tensor.data + tensor.byte_offset
    return Borrowed(View(address, element, shape, strides, not flags & _READ_ONLY), capsule)


def export(view: View, ordinal: int, owner: object, max_version: tuple[int, int] | None) -> object:
    """A capsule for GPU memory, which keeps `owner` alive until its consumer lets go.

    NumPy makes the capsule and we relabel it: NumPy's deleter is C code, which unlike a ctypes
    callback is safe to call while the interpreter shuts down. It never touches the data.
    """
    element = get_element(view.element)
    if element.dlpack_code is None:
        raise BufferError(f"DLPack has no type for {element.name}")
    stand_in = view._replace(element=f"ui{element.size * 8}") if element.size <= 8 else view
    capsule = as_numpy(stand_in, owner).__dlpack__(max_version=max_version)
    tensor, _ = _open(capsule)
    tensor.device_type, tensor.device_id, tensor.code = CUDA, ordinal, element.dlpack_code
    return capsule


def _request_capsule(array: Any, stream: Stream | None) -> object:
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:  # The protocol's way of finding a producer from before version 1.
        return array.__dlpack__(stream=stream)


def _open(capsule: object) -> tuple[_Tensor, int]:
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    if name != _VERSIONED:
        return _Tensor.from_address(pointer), 0
    managed = _VersionedTensor.from_address(pointer)
    return managed.tensor, managed.flags
