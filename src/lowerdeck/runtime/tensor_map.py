"""Tensor maps: what the tensor memory accelerator (TMA) is told about an array.

A kernel parameter of type `!nvgpu.tensormap.descriptor` takes an array. The launcher lays the
parameter's `TensorMapType` over that array, and a device encodes the resulting `TensorMap` as the
128 bytes that the kernel gets by value.
"""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass

from lowerdeck.errors import DeviceError, LaunchError

TYPE_NAME = "!nvgpu.tensormap.descriptor"
ENCODED_BYTES = 128
ENCODED_ALIGNMENT = 64
ALIGNMENT = 16
"""The bytes that an array's address and all but its last stride must be a multiple of."""
MAX_RANK = 5

MAX_SIZE = 2**31
"""Of a dimension: the coordinates of a copy are signed 32-bit numbers."""
_MAX_STRIDE_BYTES = 2**40

# Each element's bytes and its CUtensorMapDataType. A copy minds the kind only to fill with NaN.
_ELEMENTS = {
    "i8": (1, 0), "i16": (2, 1), "i32": (4, 3), "i64": (8, 5), "f8E4M3FN": (1, 0), "f8E5M2": (1, 0),
    "f16": (2, 6), "f32": (4, 7), "f64": (8, 8), "bf16": (2, 9), "tf32": (4, 11),
}  # fmt: skip
# Bytes, in the order of the driver's enumerations.
_SWIZZLES = (0, 32, 64, 128)
_PROMOTIONS = (0, 64, 128, 256)

_TYPE = re.compile(
    re.escape(TYPE_NAME) + r"<tensor = memref<(?P<box>(?:\d+x)+)(?:[su](?=i))?(?P<element>\w+).*>, "
    r"swizzle = (?:none|swizzle_(?P<swizzle>\d+)b), "
    r"l2promo = (?:none|l2promo_(?P<promotion>\d+)b), "
    r"oob = (?P<fill>zero|nan), interleave = none>"
)
_PACKED = struct.Struct(f"<Q{MAX_RANK}Q{MAX_RANK}Q{MAX_RANK}HBBHH?23x")


@dataclass(frozen=True)
class TensorMapType:
    """How boxes of an array are copied to and from workgroup memory."""

    box: tuple[int, ...]
    """The shape of one copy, outermost dimension first."""
    element: str
    swizzle: int = 0
    """The bytes within which 16-byte chunks are shuffled against bank conflicts; 0 for none."""
    l2_promotion: int = 0
    fills_with_nan: bool = False
    """Whether a load reads NaN outside the array. Otherwise it reads zero."""

    @classmethod
    def parse(cls, text: str) -> TensorMapType:
        """Reads the type as MLIR prints it. `ValueError` says why TMA cannot do what it asks."""
        found = _TYPE.fullmatch(text)
        if found is None:
            raise ValueError("a tensor map needs a static box and `interleave = none`")
        if found["element"] not in _ELEMENTS:
            raise ValueError(f"a tensor map cannot hold elements of type {found['element']}")
        parsed = cls(
            box=tuple(int(size) for size in found["box"].split("x")[:-1]),
            element=found["element"],
            swizzle=int(found["swizzle"] or 0),
            l2_promotion=int(found["promotion"] or 0),
            fills_with_nan=found["fill"] == "nan",
        )
        row_bytes = parsed.box[-1] * parsed.element_bytes
        if len(parsed.box) > MAX_RANK:
            raise ValueError(f"a tensor map has at most {MAX_RANK} dimensions")
        if row_bytes % ALIGNMENT:
            raise ValueError(f"a box's rows must be a multiple of {ALIGNMENT} bytes: {row_bytes}")
        if 0 < parsed.swizzle < row_bytes:
            raise ValueError(f"a box's rows of {row_bytes} bytes are wider than its swizzle")
        return parsed

    def __str__(self) -> str:
        swizzle = f"swizzle_{self.swizzle}b" if self.swizzle else "none"
        promotion = f"l2promo_{self.l2_promotion}b" if self.l2_promotion else "none"
        return (
            f"{TYPE_NAME}<tensor = memref<{'x'.join(map(str, self.box))}x{self.element}, 3>, "
            f"swizzle = {swizzle}, l2promo = {promotion}, "
            f"oob = {'nan' if self.fills_with_nan else 'zero'}, interleave = none>"
        )

    @property
    def element_bytes(self) -> int:
        return _ELEMENTS[self.element][0]

    def over(self, address: int, shape: Sequence[int], strides: Sequence[int]) -> TensorMap:
        """The map of an array, whose `strides` count elements."""
        if len(shape) != len(self.box):
            raise LaunchError(f"this tensor map needs {len(self.box)} dimensions, not {len(shape)}")
        if 0 in shape:
            return TensorMap(self, 0, tuple(shape), (0,) * len(shape))
        if address % ALIGNMENT:
            raise LaunchError(f"a tensor map needs an array that is aligned to {ALIGNMENT} bytes")
        if strides[-1] != 1 and shape[-1] != 1:
            raise LaunchError("a tensor map needs an array whose last dimension is contiguous")
        if max(shape) > MAX_SIZE:
            raise LaunchError(f"a tensor map's dimensions hold at most {MAX_SIZE} elements")
        # Array libraries give any stride to a dimension of one element.
        pitches = [
            stride * self.element_bytes if size > 1 else ALIGNMENT
            for size, stride in zip(shape[:-1], strides[:-1], strict=True)
        ]
        for pitch in pitches:
            if pitch % ALIGNMENT or not 0 <= pitch < _MAX_STRIDE_BYTES:
                raise LaunchError(
                    f"a tensor map needs strides that are multiples of {ALIGNMENT} bytes "
                    f"from 0 to 2^40, and this array has one of {pitch}"
                )
        return TensorMap(self, address, tuple(shape), (*pitches, self.element_bytes))


@dataclass(frozen=True)
class TensorMap:
    """An array as TMA sees it. Dimensions are outermost first, unlike a copy's coordinates."""

    type: TensorMapType
    address: int
    shape: tuple[int, ...]
    byte_strides: tuple[int, ...]

    def pack(self) -> bytes:
        """An encoding that `unpack` reads. The driver's own is opaque."""
        unused = (0,) * (MAX_RANK - len(self.shape))
        return _PACKED.pack(
            self.address,
            *(self.shape + unused + self.byte_strides + unused + self.type.box + unused),
            len(self.shape),
            list(_ELEMENTS).index(self.type.element),
            self.type.swizzle,
            self.type.l2_promotion,
            self.type.fills_with_nan,
        )

    @classmethod
    def unpack(cls, data: bytes) -> TensorMap:
        address, *sizes, rank, element, swizzle, promotion, nan = _PACKED.unpack(data)
        shape, strides, box = (tuple(sizes[part * MAX_RANK :][:rank]) for part in range(3))
        type_ = TensorMapType(box, list(_ELEMENTS)[element], swizzle, promotion, nan)
        return cls(type_, address, shape, strides)


def encode_for_cuda(tensor_map: TensorMap) -> bytes:
    """The driver's encoding. A CUDA context must be current."""
    from cuda.bindings import driver

    if 0 in tensor_map.shape:  # The driver refuses it, and there is nothing to copy.
        return bytes(ENCODED_BYTES)
    type_ = tensor_map.type
    status, encoded = driver.cuTensorMapEncodeTiled(
        driver.CUtensorMapDataType(_ELEMENTS[type_.element][1]),
        len(type_.box),
        tensor_map.address,
        [driver.cuuint64_t(size) for size in reversed(tensor_map.shape)],
        # The driver ignores the last of these, but refuses the empty list of a 1-D array.
        [driver.cuuint64_t(stride) for stride in (*reversed(tensor_map.byte_strides[:-1]), 0)],
        [driver.cuuint32_t(size) for size in reversed(type_.box)],
        [driver.cuuint32_t(1) for _ in type_.box],
        driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
        driver.CUtensorMapSwizzle(_SWIZZLES.index(type_.swizzle)),
        driver.CUtensorMapL2promotion(_PROMOTIONS.index(type_.l2_promotion)),
        driver.CUtensorMapFloatOOBfill(int(type_.fills_with_nan)),
    )
    if status != driver.CUresult.CUDA_SUCCESS:
        raise DeviceError(f"the driver refuses the tensor map {tensor_map}: {status.name}")
    return ctypes.string_at(encoded.getPtr(), ENCODED_BYTES)
