"""Uniformity and convergence, checked against a model of each thread's path through random CFGs."""

import random

import pytest

from lowerdeck import ir
from lowerdeck.analysis.uniformity import Uniformity

THREADS = range(4)
BLOCKS = 7
CONDITIONS = {
    "thread": lambda thread, count: thread < 2,
    "thread_and_count": lambda thread, count: count < thread,
    "count": lambda thread, count: count < 3,
    "always": lambda thread, count: True,
}


def random_graph(rng):
    """Each block adds to a counter and picks a successor. Only the counter's test branches back."""
    graph = []
    for index in range(BLOCKS - 1):
        condition = rng.choice(list(CONDITIONS))
        taken = rng.randrange(0 if "count" in condition else index + 1, BLOCKS)
        graph.append((rng.randint(1, 2), condition, taken, rng.randrange(index + 1, BLOCKS)))
    return graph


def kernel_text(graph):
    operands = {
        "thread": "%t, %c2",
        "thread_and_count": "%n{i}, %t",
        "count": "%n{i}, %c3",
        "always": "%c0, %c1",
    }
    lines = [f"%c{n} = arith.constant {n} : index" for n in range(4)]
    lines += ["%t = gpu.thread_id x", "cf.br ^b0(%c0 : index)"]
    for i, (step, condition, taken, other) in enumerate(graph):
        lines += [
            f"^b{i}(%n{i}: index):",
            f"%p{i} = arith.cmpi ult, {operands[condition].format(i=i)} : index",
            f"%m{i} = arith.addi %n{i}, %c{step} : index",
            f"cf.cond_br %p{i}, ^b{taken}(%m{i} : index), ^b{other}(%m{i} : index)",
        ]
    lines += [f"^b{BLOCKS - 1}(%last: index):", "gpu.return"]
    return "gpu.module @m { gpu.func @k() kernel {\n" + "\n".join(lines) + "\n}}"


def path(graph, thread):
    visits, block, count = [], 0, 0
    while block < len(graph):
        visits.append((block, count))
        step, condition, taken, other = graph[block]
        block, count = taken if CONDITIONS[condition](thread, count) else other, count + step
    return [*visits, (block, count)]


def test_nothing_is_overstated_and_much_is_proved():
    rng, proved = random.Random(0), 0
    for _ in range(300):
        graph = random_graph(rng)
        module = ir.parse(kernel_text(graph))
        [kernel] = ir.kernels(module)
        uniformity, blocks = Uniformity(kernel), list(kernel.regions[0].blocks)[1:]
        paths = [path(graph, thread) for thread in THREADS]
        converged = {i for i, block in enumerate(blocks) if uniformity.is_converged(block)}
        assert len({tuple(b for b, _ in visits if b in converged) for visits in paths}) == 1
        for i in converged:
            if uniformity.is_uniform(blocks[i].arguments[0]):
                assert len({tuple(n for b, n in visits if b == i) for visits in paths}) == 1
        proved += len(converged - {0, BLOCKS - 1})
    assert proved > 300


LOAD = "%v = memref.load %in[{}] : memref<?xindex> "
LOOP = "%v = scf.for %i = %n to {} step %n iter_args(%x = %n) -> index {{ scf.yield {} : index }}"


@pytest.mark.parametrize(
    ("body", "is_uniform"),
    [
        ("%v = gpu.block_id x", True),
        ("%v = arith.addi %n, %t : index", False),
        (LOAD.format("%n"), True),
        (LOAD.format("%t"), False),
        (LOAD.format("%n") + "memref.store %t, %in[%t] : memref<?xindex>", False),
        (LOOP.format("%n", "%i"), True),
        (LOOP.format("%t", "%i"), False),
        (LOOP.format("%n", "%t"), False),
    ],
)
def test_values(body, is_uniform):
    module = ir.parse(
        "gpu.module @m { gpu.func @k(%in: memref<?xindex>, %n: index) kernel {"
        f"%t = gpu.thread_id x {body} gpu.return }} }}"
    )
    [kernel] = ir.kernels(module)
    assert Uniformity(kernel).is_uniform(ir.ops_in(ir.body(kernel))[1].result) == is_uniform
