"""Each schedule computes what NumPy does: at every kind of size, on every chip, however tuned."""

import re

import numpy as np
import pytest
from linalg_graphs import Graph, random_graph
from linalg_running import CHIPS, assert_close, check_graph

import lowerdeck
from lowerdeck import ir


def schedules(graph, outputs, chip="sm_90a"):
    """The schedule of each kernel that runs when the arguments are aligned."""
    module = ir.parse(graph.text(*outputs))
    text = f"bufferize-linalg,convert-linalg-to-gpu{{chip={chip}}}"
    lowerdeck.Pipeline.parse(text).run(module)
    found = [ir.attribute(kernel, "lowerdeck.schedule") for kernel in ir.kernels(module)]
    return [schedule for schedule in found if "{" in schedule]


def kinds(graph, outputs):
    return [schedule.partition("{")[0] for schedule in schedules(graph, outputs)]


def gated(graph, m, n):
    gate, up = (graph.cast(graph.input(m, n, dtype=np.float16), np.float32) for _ in range(2))
    product = graph.binary("arith.mulf", graph.unary("math.tanh", gate), up)
    return graph.cast(product, np.float16)


def bias(graph, m, n):
    return graph.binary("arith.addf", graph.input(m, n), graph.input(n), [1])


def transpose(graph, m, n):
    return graph.transpose(graph.input(m, n, dtype=np.float16), [1, 0])


def add_transposed(graph, m, n):
    return graph.binary("arith.addf", graph.input(m, n), graph.input(n, m), [1, 0])


def column_sum(graph, m, n):
    return graph.reduce("arith.addf", graph.input(m, n), [0])


def total(graph, m, n):
    return graph.reduce("arith.addf", graph.input(m, n), [0, 1])


def softmax(graph, m, n):
    return graph.softmax(graph.input(m, n), 1)


def column_softmax(graph, m, n):
    return graph.softmax(graph.input(m, n, dtype=np.float16), 0)


def normalization(graph, m, n):
    x = graph.input(m, n)
    centred = graph.binary("arith.subf", x, graph.reduce("arith.addf", x, [1]), [0])
    spread = graph.reduce("arith.addf", graph.binary("arith.mulf", centred, centred), [1])
    return graph.binary("arith.mulf", centred, spread, [0])


def matvec(graph, m, n):
    w, x = graph.input(m, n, dtype=np.float16), graph.input(n, dtype=np.float16)
    return graph.contract("mk,k->m", w, x)


def matmul(graph, m, n):
    a, b = graph.input(m, 40, dtype=np.float16), graph.input(40, n, dtype=np.float16)
    return graph.contract("mk,kn->mn", a, b)


def linear(graph, m, n):
    x, w = graph.input(m, 40, dtype=np.float16), graph.input(n, 40, dtype=np.float16)
    y = graph.binary("arith.addf", graph.contract("mk,nk->mn", x, w), graph.input(n), [1])
    return graph.cast(graph.unary("math.absf", y), np.float16)


def batch_matmul(graph, m, n):
    a, b = graph.input(m, 2, 24, dtype=np.float16), graph.input(n, 2, 24, dtype=np.float16)
    return graph.contract("mbk,nbk->bmn", a, b, np.float16)


WORKLOADS = {
    gated: "elementwise",
    bias: "elementwise",
    transpose: "transpose",
    add_transposed: "transpose",
    column_sum: "columns",
    total: "rows",
    softmax: "rows",
    column_softmax: "columns",
    normalization: "rows",
    matvec: "rows",
    matmul: "contraction",
    linear: "contraction",
    batch_matmul: "contraction",
}


@pytest.mark.parametrize("workload", WORKLOADS)
def test_is_one_kernel_of_the_right_kind(workload):
    graph = Graph()
    assert kinds(graph, [workload(graph, 64, 96)]) == [WORKLOADS[workload]]


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_static_sizes(workload, chip):
    """Whole tiles and ragged ones take turns on the chips."""
    ragged = (list(WORKLOADS).index(workload) + CHIPS.index(chip)) % 2
    graph = Graph()
    check_graph(graph, [workload(graph, *((37, 131) if ragged else (72, 136)))], chip)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_one_program_takes_any_size(workload):
    program = None
    for shape in [(16, 264), (9, 259), (1, 5), (3, 3200), (2, 8192)]:
        graph = Graph(dynamic=True)
        output = workload(graph, *shape)
        program = program or check_graph(graph, [output], "sm_90a")
        (result,) = program.run("main", *(x.value for x in graph.inputs), device="sim")
        assert_close(result, output.value)


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(0, 8), (8, 0)])
@pytest.mark.parametrize("workload", [bias, transpose, column_sum, matvec])
def test_empty_tensors(workload, shape, dynamic):
    graph = Graph(dynamic=dynamic)
    check_graph(graph, [workload(graph, *shape)], "sm_80", opt_level=0)


@pytest.mark.parametrize("workload", [gated, transpose, softmax, column_sum, linear])
def test_misaligned_arguments(workload):
    graph = Graph()
    output = workload(graph, 16, 64)
    program = lowerdeck.compile(graph.text(output), "sm_90a").specialised_at_any_size()
    shifted = [
        np.append(x.value.flat[:1], x.value)[1:].reshape(x.value.shape) for x in graph.inputs
    ]
    assert_close(program.run("main", *shifted, device="sim")[0], output.value)


@pytest.mark.parametrize(
    ("workload", "schedule"),
    [
        (gated, "elementwise{threads=64 vector=16 unroll=3}"),
        (bias, "elementwise{threads=64 vector=1 unroll=5}"),
        (transpose, "transpose{threads=64 vector=2 read=16 write=128}"),
        (softmax, "rows{threads=64 vector=1 lanes=4 unroll=3}"),
        (softmax, "rows{threads=256 vector=2 lanes=128 unroll=1}"),
        (matvec, "rows{threads=64 vector=4 lanes=2 unroll=2 split=3}"),
        (total, "rows{threads=128 lanes=128 unroll=2 split=5}"),
        (column_sum, "columns{threads=128 vector=2 lanes=32 unroll=1 split=2}"),
        (column_softmax, "columns{threads=64 vector=1 lanes=1 unroll=4}"),
    ],
)
def test_overridden_schedules(workload, schedule):
    graph = Graph()
    program = check_graph(graph, [workload(graph, 42, 136)], "gfx942", schedule=schedule)
    (printed, *_) = re.findall(r'lowerdeck.schedule = "(.*?)"', program.code.mlir)
    assert set(re.findall(r"\w+=\d+", schedule)) <= set(re.findall(r"\w+=\d+", printed))


def test_a_long_sum_is_split_across_blocks():
    graph = Graph()
    output = total(graph, 300, 400)
    first, second = schedules(graph, [output])
    assert "split=1}" not in first
    assert "split=1}" in second
    check_graph(graph, [output], "sm_90a")


def test_a_chain_over_too_few_rows_is_left_apart():
    graph = Graph()
    output = softmax(graph, 2, 70_000)
    assert len(kinds(graph, [output])) > 2
    check_graph(graph, [output], "sm_90a")


def test_half_precision_sums_do_not_stall():
    """In f16 itself, 2048 + 1 is 2048."""
    graph = Graph()
    x = graph.input(4, 3000, dtype=np.float16)
    x.value[...] = 1
    output = graph.reduce("arith.addf", x, [1])
    check_graph(graph, [output], "sm_80", schedule="rows{lanes=1 vector=1 split=1}")


@pytest.mark.parametrize("seed", range(32))
def test_random_graphs(seed):
    graph, outputs = random_graph(seed)
    check_graph(graph, outputs, CHIPS[seed % 4], opt_level=seed // 4 % 3)


@pytest.mark.gpu
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("shape", [(1024, 2048), (1001, 777), (3, 100_000)])
@pytest.mark.parametrize("workload", WORKLOADS)
def test_on_the_gpu(workload, shape, dynamic):
    graph = Graph(dynamic=dynamic)
    output = workload(graph, *shape)
    program = lowerdeck.compile(graph.text(output), "sm_80")
    (result,) = program.run("main", *(x.value for x in graph.inputs), device="cuda")
    assert_close(result, output.value)
