"""The transformer layer and the benchmark's files, at sizes that the simulator can run."""

import re

import numpy as np
import pytest
from linalg_running import CHIPS, assert_close, run_checked

import lowerdeck


def resized(path, sizes):
    """The file with other numbers in its tensor types."""

    def resize(type_):
        return re.sub(r"(?<![a-wyz\d])\d+(?=x)", lambda n: str(sizes[int(n[0])]), type_[0])

    return re.sub(r"tensor<[^>]*>", resize, path.read_text())


def random_inputs(program, scale=1.0):
    random, dtypes = np.random.default_rng(0), {"f16": np.float16, "f32": np.float32}
    return [
        (random.normal(size=parameter.shape) * scale).astype(dtypes[parameter.element])
        for parameter in program.functions["main"].parameters
    ]


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def silu(x):
    return x / (1 + np.exp(-x))


def layer(x, attention_gain, w_q, w_k, w_v, w_out, mlp_gain, w_gate, w_up, w_down):
    def rms_norm(x, gain):
        return x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-6) * gain

    q, k, v = (np.einsum("sd,dhe->hse", rms_norm(x, attention_gain), w) for w in (w_q, w_k, w_v))
    scores = q @ k.transpose(0, 2, 1) / np.sqrt(q.shape[2])
    weights = softmax(np.where(np.tri(len(x)), scores, -np.inf))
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


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", WORKLOADS)
def test_benchmark_workload(repository, name, chip):
    sizes = {2048: 24, 4096: 72, 8192: 48, 14336: 80, 16384: 136, 28672: 13}
    source = resized(repository / f"benchmarks/linalg/{name}.mlir", sizes)
    program = lowerdeck.compile(source, chip).specialised_at_any_size()
    inputs = random_inputs(program)
    (result,) = run_checked(program, inputs)
    assert_close(result, WORKLOADS[name](*(x.astype(np.float64) for x in inputs)))


@pytest.mark.parametrize(("chip", "instruction"), [("gfx942", "v_mfma"), ("gfx1100", "v_wmma")])
@pytest.mark.parametrize("name", WORKLOADS)
def test_amd_code_at_full_size(repository, name, chip, instruction):
    assembly = lowerdeck.compile(repository / f"benchmarks/linalg/{name}.mlir", chip).assembly
    assert (instruction in assembly) == (name in ("matmul_f16", "linear_bias_relu_f16"))
    assert set(re.findall(r"gpr_spill_count: *(\d+)", assembly)) == {"0"}
    assert set(re.findall(r"private_segment_fixed_size: *(\d+)", assembly)) == {"0"}
