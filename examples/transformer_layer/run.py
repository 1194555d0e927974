"""Runs layer.mlir on an NVIDIA GPU, and compares it with the same layer in PyTorch."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

import lowerdeck

TOLERANCE = 4e-3
"""Relative to the largest element: a few roundings to f16."""


def layer(
    x: Tensor,
    attention_gain: Tensor,
    w_q: Tensor,
    w_k: Tensor,
    w_v: Tensor,
    w_out: Tensor,
    mlp_gain: Tensor,
    w_gate: Tensor,
    w_up: Tensor,
    w_down: Tensor,
) -> Tensor:
    normal = functional.rms_norm(x, attention_gain.shape, attention_gain, eps=1e-6)
    q, k, v = (torch.einsum("sd,dhe->hse", normal, w)[None] for w in (w_q, w_k, w_v))
    context = functional.scaled_dot_product_attention(q, k, v, is_causal=True)[0]
    x = x + torch.einsum("hse,hed->sd", context, w_out)
    normal = functional.rms_norm(x, mlp_gain.shape, mlp_gain, eps=1e-6)
    return x + (functional.silu(normal @ w_gate) * (normal @ w_up)) @ w_down


def milliseconds(call: Callable[[], object], repeats: int = 20) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    call()
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / repeats


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="sm_90a")
    target = parser.parse_args().target
    program = lowerdeck.compile(Path(__file__).with_name("layer.mlir"), target)

    torch.manual_seed(0)
    shapes = [parameter.shape for parameter in program.functions["main"].parameters]
    x, *weights = (torch.randn(shape, device="cuda", dtype=torch.float16) for shape in shapes)
    inputs = [x, *(w if w.ndim == 1 else w * x.shape[1] ** -0.5 for w in weights)]

    def ours() -> Tensor:
        return torch.from_dlpack(program.run("main", *inputs)[0])

    exact = layer(*(tensor.float() for tensor in inputs))
    errors = {}
    calls: dict[str, Callable[[], Tensor]] = {
        "lowerdeck": ours,
        "PyTorch f16": lambda: layer(*inputs),
    }
    for name, call in calls.items():
        errors[name] = float((call() - exact).abs().max() / exact.abs().max())
        print(f"{name}: {milliseconds(call):.2f} ms, {errors[name]:.1e} from PyTorch's f32 result")

    free_before = torch.cuda.mem_get_info()[0]
    milliseconds(ours, repeats=100)
    lost = free_before - torch.cuda.mem_get_info()[0]
    print(f"GPU memory lost in 100 more runs: {max(lost, 0)} bytes")
    if not errors["lowerdeck"] <= TOLERANCE or lost > 0:  # A NaN fails the comparison too.
        sys.exit("failed")


if __name__ == "__main__":
    main()
