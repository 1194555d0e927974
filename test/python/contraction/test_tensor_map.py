import pytest

from lowerdeck import ir
from lowerdeck.errors import LaunchError
from lowerdeck.runtime.tensor_map import ENCODED_BYTES, TensorMap, TensorMapType

TILE = TensorMapType((4, 64), "f16", swizzle=128)


@pytest.mark.parametrize(
    "type_", [TILE, TensorMapType((1, 2, 3, 4, 8), "f64", l2_promotion=256, fills_with_nan=True)]
)
def test_a_type_survives_mlir(type_):
    printed = str(ir.Type.parse(str(type_), ir.default_context()))
    assert TensorMapType.parse(printed) == type_


def test_a_map_survives_packing():
    tensor_map = TILE.over(4096, (5, 70), (72, 1))
    assert tensor_map.byte_strides == (144, 2)
    assert len(tensor_map.pack()) == ENCODED_BYTES
    assert TensorMap.unpack(tensor_map.pack()) == tensor_map


def test_the_stride_of_a_single_row_does_not_matter():
    assert TILE.over(16, (1, 7), (7, 1)).byte_strides == (16, 2)


@pytest.mark.parametrize(
    ("address", "shape", "strides", "message"),
    [
        (8, (4, 64), (64, 1), "aligned to 16 bytes"),
        (0, (4, 64), (128, 2), "last dimension is contiguous"),
        (0, (4, 60), (60, 1), "has one of 120"),
        (0, (4, 64), (-64, 1), "has one of -128"),
        (0, (64,), (1,), "needs 2 dimensions"),
        (0, (2**31 + 1, 8), (8, 1), "at most 2147483648"),
    ],
)
def test_refusals(address, shape, strides, message):
    with pytest.raises(LaunchError, match=message):
        TILE.over(address, shape, strides)
