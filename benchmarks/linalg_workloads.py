"""The linalg workloads: each file, its equivalent in PyTorch, and its inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional

if TYPE_CHECKING:
    from lowerdeck.runtime.spec import Parameter

FOLDER = Path(__file__).with_name("linalg")

_DTYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}


@dataclass(frozen=True)
class Workload:
    file: str
    in_torch: Callable[..., Tensor]
    shapes: Sequence[tuple[int, ...]] = ()
    """Of the inputs, where the file leaves them dynamic."""
    vendor_product: Callable[..., Tensor] | None = None
    """For a contraction, the cuBLAS or cuDNN call alone. The others are bound by memory."""

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.file}.mlir"

    @property
    def name(self) -> str:
        return self.path.stem

    def inputs(self, parameters: Sequence[Parameter]) -> list[Tensor]:
        torch.manual_seed(0)
        shapes = self.shapes or [tuple(size or 0 for size in p.shape) for p in parameters]
        return [
            torch.randn(shape, device="cuda", dtype=_DTYPES[parameter.element])
            for shape, parameter in zip(shapes, parameters, strict=True)
        ]


def _product(
    file: str, call: Callable[..., Tensor], shapes: Sequence[tuple[int, ...]] = ()
) -> Workload:
    return Workload(file, call, shapes, vendor_product=call)


def _convolution(images: Tensor, filters: Tensor) -> Tensor:
    result = functional.conv2d(images.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1))
    return result.permute(0, 2, 3, 1)


def _max_pool(images: Tensor) -> Tensor:
    return functional.max_pool2d(images.permute(0, 3, 1, 2), 3, 2).permute(0, 2, 3, 1)


TUNED = [
    _product("matmul_f16", lambda a, b: torch.mm(a, b, out_dtype=torch.float32)),
    Workload(
        "linear_bias_relu_f16",
        lambda x, w, bias: torch.relu(functional.linear(x, w, bias.half())),
        vendor_product=lambda x, w, bias: functional.linear(x, w),
    ),
    Workload("softmax_f32", lambda x: torch.softmax(x, 1)),
    Workload("transpose_f16", lambda x: x.T.contiguous()),
    Workload("swiglu_f16", lambda gate, up: functional.silu(gate) * up),
    Workload("column_sum_f32", lambda x: x.sum(0)),
    Workload("matvec_f16", lambda w, x: torch.mv(w, x)),
]

UNTUNED = [
    _product("untuned/matmul_small_f16", lambda a, b: a @ b),
    _product("untuned/matmul_ragged_f16", lambda a, b: a @ b),
    _product("untuned/matmul_dynamic_f16", lambda a, b: a @ b, [(3072, 5120), (5120, 2560)]),
    _product("untuned/matmul_skinny_bf16", lambda a, b: a @ b),
    _product("untuned/matmul_f32", lambda a, b: a @ b),
    _product("untuned/batch_matmul_bf16", lambda a, b: a @ b),
    _product("untuned/convolution_f16", _convolution),
    Workload("untuned/vecmat_bf16", lambda x, w: x @ w),
    Workload("untuned/softmax_dynamic_f16", lambda x: torch.softmax(x, 1), [(20000, 3000)]),
    Workload("untuned/softmax_ragged_f32", lambda x: torch.softmax(x, 1)),
    Workload("untuned/softmax_columns_f32", lambda x: torch.softmax(x, 1)),
    Workload("untuned/layer_norm_bf16", lambda x, gain: functional.layer_norm(x, gain.shape, gain)),
    Workload("untuned/total_f32", lambda x: x.sum()),
    Workload("untuned/channel_sum_f32", lambda x: x.sum((0, 2, 3))),
    Workload("untuned/short_row_sum_f32", lambda x: x.sum(1)),
    Workload("untuned/argmax_f32", lambda x: x.argmax(1)),
    Workload("untuned/max_pool_f16", _max_pool),
    Workload("untuned/channels_last_f32", lambda x: x.permute(0, 2, 3, 1).contiguous()),
    Workload("untuned/transpose_ragged_f16", lambda x: x.T.contiguous()),
    Workload(
        "untuned/bias_tanh_dynamic_bf16", lambda x, b: torch.tanh(x + b), [(9000, 7001), (7001,)]
    ),
    Workload("untuned/add_small_f32", lambda a, b: a + b),
]
