"""The transformer layer and the benchmark's files, at sizes that the simulator can run."""

import re

import numpy as np
import pytest
from linalg_running import CHIPS, assert_close, run_checked
from numpy.lib.stride_tricks import sliding_window_view

import lowerdeck
from lowerdeck.runtime.elements import get_element


def resized(path, sizes):
    """The file with other numbers in its tensor types."""

    def resize(type_):
        return re.sub(
            r"(?<![a-wyz\d])\d+(?=x)", lambda n: str(sizes.get(int(n[0]), n[0])), type_[0]
        )

    return re.sub(r"tensor<[^>]*>", resize, path.read_text())


def random_inputs(program, scale=1.0):
    """Every dynamic size is 27."""
    random = np.random.default_rng(0)
    return [
        (random.normal(size=[size or 27 for size in parameter.shape]) * scale).astype(
            get_element(parameter.element).dtype
        )
        for parameter in program.functions["main"].parameters
    ]


def softmax(x, axis=1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def silu(x):
    return x / (1 + np.exp(-x))


def layer(x, attention_gain, w_q, w_k, w_v, w_out, mlp_gain, w_gate, w_up, w_down):
    def rms_norm(x, gain):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * gain

    q, k, v = (np.einsum("sd,dhe->hse", rms_norm(x, attention_gain), w) for w in (w_q, w_k, w_v))
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[2])
    weights = softmax(np.where(np.tri(len(x)), scores, -np.inf), 2)
    x = x + np.einsum("hse,hed->sd", weights @ v, w_out)
    normal = rms_norm(x, mlp_gain)
    return x + (silu(normal @ w_gate) * (normal @ w_up)) @ w_down


@pytest.mark.parametrize("chip", ["sm_90a", "gfx942"])
def test_transformer_layer(repository, chip):
    sizes = {2048: 24, 4096: 32, 32: 2, 128: 16, 14336: 56}
    source = resized(repository / "examples/transformer_layer/layer.mlir", sizes)
    program = lowerdeck.compile(source, chip, opt_level=1)
    inputs = random_inputs(program, scale=0.4)
    (result,) = run_checked(program, inputs)
    assert_close(result, layer(*(x.astype(np.float64) for x in inputs)))


WORKLOADS = {
    "matmul_f16": np.matmul,
    "linear_bias_relu_f16": lambda x, w, bias: np.maximum(x @ w.T + bias, 0),
    "softmax_f32": softmax,
    "transpose_f16": np.transpose,
    "swiglu_f16": lambda gate, up: silu(gate) * up,
    "column_sum_f32": lambda x: x.sum(0),
    "matvec_f16": np.matmul,
}


def layer_norm(x, gain):
    """The file divides by its own width, whatever the test's is."""
    centred = x - x.sum(1, keepdims=True) / 5120
    return centred / np.sqrt((centred**2).sum(1, keepdims=True) / 5120 + 1e-5) * gain


def windows(images):
    return sliding_window_view(images, (3, 3), (1, 2))


UNTUNED = {
    "add_small_f32": (np.add, {1000: 9}),
    "argmax_f32": (lambda x: x.argmax(1), {512: 5, 50257: 301}),
    "batch_matmul_bf16": (np.matmul, {48: 2, 1024: 24, 512: 32, 768: 40}),
    "bias_tanh_dynamic_bf16": (lambda x, bias: np.tanh(x + bias), {}),
    "channel_sum_f32": (lambda x: x.sum((0, 2, 3)), {128: 3, 96: 5, 56: 6}),
    "channels_last_f32": (lambda x: x.transpose(0, 2, 3, 1), {128: 2, 96: 12, 56: 6}),
    "convolution_f16": (
        lambda x, w: np.einsum("nhwcij,ijcf->nhwf", windows(x), w),
        {32: 2, 58: 6, 56: 4, 128: 8, 256: 16},
    ),
    "layer_norm_bf16": (layer_norm, {12000: 5, 5120: 200}),
    "matmul_dynamic_f16": (np.matmul, {}),
    "matmul_f32": (np.matmul, {2048: 20, 3072: 36}),
    "matmul_ragged_f16": (np.matmul, {3001: 19, 2049: 33, 1531: 21}),
    "matmul_skinny_bf16": (np.matmul, {14336: 256, 4096: 24}),
    "matmul_small_f16": (np.matmul, {384: 24, 512: 32, 320: 40}),
    "max_pool_f16": (lambda x: windows(x)[:, ::2, ::2].max((4, 5)), {64: 8, 113: 7, 56: 3}),
    "short_row_sum_f32": (lambda x: x.sum(1), {3000000: 70}),
    "softmax_columns_f32": (softmax, {64: 2, 150: 19, 4096: 40}),
    "softmax_dynamic_f16": (softmax, {}),
    "softmax_ragged_f32": (softmax, {30000: 5, 1001: 101}),
    "total_f32": (np.sum, {6000: 30, 10000: 50}),
    "transpose_ragged_f16": (np.transpose, {7001: 71, 9003: 33}),
    "vecmat_bf16": (np.matmul, {8192: 70, 14336: 48}),
}


def check_small_version(path, reference, sizes, chip):
    program = lowerdeck.compile(resized(path, sizes), chip).specialised_at_any_size()
    inputs = random_inputs(program)
    (result,) = run_checked(program, inputs)
    assert_close(result, reference(*(x.astype(np.float64) for x in inputs)))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", WORKLOADS)
def test_tuned_workload(repository, name, chip):
    sizes = {2048: 24, 4096: 72, 8192: 48, 14336: 80, 16384: 136, 28672: 13}
    check_small_version(repository / f"benchmarks/linalg/{name}.mlir", WORKLOADS[name], sizes, chip)


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", UNTUNED)
def test_untuned_workload(repository, name, chip):
    check_small_version(repository / f"benchmarks/linalg/untuned/{name}.mlir", *UNTUNED[name], chip)


@pytest.mark.parametrize(("chip", "instruction"), [("gfx942", "v_mfma"), ("gfx1100", "v_wmma")])
@pytest.mark.parametrize("name", WORKLOADS)
def test_amd_code_at_full_size(repository, name, chip, instruction):
    assembly = lowerdeck.compile(repository / f"benchmarks/linalg/{name}.mlir", chip).assembly
    assert (instruction in assembly) == (name in ("matmul_f16", "linear_bias_relu_f16"))
    assert set(re.findall(r"gpr_spill_count: *(\d+)", assembly)) == {"0"}
    assert set(re.findall(r"private_segment_fixed_size: *(\d+)", assembly)) == {"0"}
