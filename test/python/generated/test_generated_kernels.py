"""Generated kernels compute what their models do, at every level, and the checker finds nothing."""

from contextlib import contextmanager

import pytest
from generated.cooperation import block_reduction, exchange, stray_barrier, transpose_tile
from generated.generator import generate
from generated.statements import (
    arithmetic,
    block_stride_loop,
    counting_while,
    dot_product,
    gather,
    store_on_both_sides,
    write_own,
)
from generated.trial import CHIPS, Lowering, faults

from lowerdeck import Pass
from lowerdeck.pipelines.stages.optimize import optimize
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.runtime.layout import Layout

SEEDS = range(36)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_simulator(seed):
    assert list(faults(generate(seed), CHIPS[seed % len(CHIPS)])) == []


@pytest.mark.gpu
@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_gpu(seed):
    assert list(faults(generate(seed), "sm_90", on_gpu=True)) == []


# What most often gives each pass something to do.
BAIT = {
    "remove-needless-barriers": [stray_barrier],
    "structure-control-flow": [write_own],
    "hoist-invariants": [dot_product],
    "raise-counted-loops": [counting_while],
    "sink-stores": [store_on_both_sides],
    "specialize-kernels": [write_own],
    "promote-accumulators": [dot_product],
    "unroll-loops": [dot_product],
    "merge-threads": [write_own],
    "vectorize-strided-loops": [block_stride_loop, block_reduction],
    "narrow-indices": [arithmetic],
    "hoist-loads": [write_own, gather],
    "annotate-arguments": [write_own],
    "vectorize-accesses": [write_own],
    "pack-half-arithmetic": [write_own],
    "annotate-alignment": [exchange],
    "pad-shared-memory": [transpose_tile],
}
OPTIMISATIONS = {
    step.name for step in optimize(lowering_for("sm_90")) if isinstance(step.pass_, Pass)
}


@pytest.mark.parametrize("name", sorted(OPTIMISATIONS))
def test_a_kernel_that_the_pass_changes(name):
    changes = []

    @contextmanager
    def watch(step, module):
        before = step.name == name and str(module)
        yield
        changes.append(before and before != str(module))

    for seed in range(100):
        kernel = generate(seed, statements=BAIT[name])
        Lowering(2).compile(kernel.source, "sm_90", [watch])
        if any(changes):
            break
    assert any(changes)
    assert list(faults(kernel, "sm_90", [Lowering(2)])) == []


def test_a_launcher_that_ignores_overlaps_is_caught(monkeypatch):
    monkeypatch.setattr(Layout, "_gaps", lambda *_: [])
    kernels = (generate(seed, statements=[write_own]) for seed in range(100))
    assert any(any(faults(one, "sm_90", [Lowering(2, ("overlapping",))])) for one in kernels)
