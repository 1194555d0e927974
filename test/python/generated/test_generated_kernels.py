"""Generated kernels compute what their models do, at every level, and the checker finds nothing."""

from contextlib import contextmanager

import pytest
from generated.generator import generate
from generated.trial import CHIPS, Lowering, faults

from lowerdeck.analysis.indexing.ordering import Ordering
from lowerdeck.pipelines.stages.optimize import optimize
from lowerdeck.pipelines.vendors import lowering_for

SEEDS = range(36)


@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_simulator(seed):
    assert list(faults(generate(seed), CHIPS[seed % len(CHIPS)])) == []


@pytest.mark.gpu
@pytest.mark.parametrize("seed", SEEDS)
def test_on_the_gpu(seed):
    assert list(faults(generate(seed), "sm_90", on_gpu=True)) == []


def test_every_optimisation_changes_some_kernel():
    idle = {step.name for step in optimize(lowering_for("sm_90", opt_level=2))}

    @contextmanager
    def watch(step, module):
        before = str(module) if step.name in idle else None
        yield
        if before not in (None, step.name in idle and str(module)):
            idle.remove(step.name)

    for seed in range(200):
        if idle:
            Lowering(2).compile(generate(seed).source, "sm_90", [watch])
    assert idle == set()


def test_an_optimiser_that_ignores_overlaps_is_caught(monkeypatch):
    monkeypatch.setattr(Ordering, "may_share_buffer", lambda _, first, second: first == second)
    overlapping = [Lowering(2, ("overlapping",))]
    assert any(any(faults(generate(seed), "sm_90", overlapping)) for seed in range(200))
