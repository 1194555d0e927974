"""Random race-free kernels stay right and race-free once their buffers share bytes."""

import pytest
from generated.cooperation import BUFFER_STATEMENTS
from generated.generator import generate
from generated.statements import branch, counted_loop
from generated.trial import CHIPS, Lowering, faults

from lowerdeck.analysis.shared_memory import plan


def faults_of(seed, chip, passes="", on_gpu=False):
    kernel = generate(seed, statements=(*BUFFER_STATEMENTS, branch, counted_loop, counted_loop))
    return list(faults(kernel, chip, [Lowering(0, ("aligned",), first=passes)], on_gpu))


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("passes", ["", "convert-scf-to-cf", "remove-needless-barriers"])
def test_reuse_adds_no_race(seed, passes):
    assert faults_of(seed, CHIPS[seed % len(CHIPS)], passes) == []


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(30))
def test_reuse_on_the_gpu(seed):
    assert faults_of(seed, "sm_90", on_gpu=True) == []


def test_the_checker_misses_the_barriers_when_they_are_left_out(monkeypatch):
    monkeypatch.setattr(plan, "hand_over_barriers", lambda *_: [])
    assert any(faults_of(seed, "sm_90") for seed in range(24))
