import runpy
from pathlib import Path

import pytest

import lowerdeck

FOLDER = Path(__file__).parents[3] / "examples/stream_k"
SOURCE = (FOLDER / "matmul.mlir").read_text()

count_wrong_runs = runpy.run_path(FOLDER / "run.py")["count_wrong_runs"]


def without(words):
    """The example, with the one line that has `words` left blank."""
    [line] = [line for line in SOURCE.splitlines() if words in line]
    return SOURCE.replace(line, "")


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_it_is_exact_under_shuffled_schedules(chip):
    assert count_wrong_runs(lowerdeck.compile(SOURCE, chip), "sim", runs=3) == 0


@pytest.mark.gpu
def test_it_is_exact_in_a_thousand_runs():
    assert count_wrong_runs(lowerdeck.compile(SOURCE, "sm_90"), "cuda", runs=1000) == 0


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_the_unused_allocation_changes_nothing(chip):
    as_written, tidied = (lowerdeck.compile(text, chip) for text in (SOURCE, without("%unused")))
    assert as_written.assembly == tidied.assembly
    assert as_written.kernels["stream_k"].shared_bytes == tidied.kernels["stream_k"].shared_bytes


def test_check_passes_the_lock(command):
    result = command("lowerdeck", "check", FOLDER / "matmul.mlir", "--target", "sm_90")
    assert result.stdout == "no findings\n"


@pytest.mark.parametrize("barrier", ["Nobody reads C", "Everybody has written C"])
def test_check_pinpoints_a_broken_lock(command, barrier):
    result = command("lowerdeck", "check", "-", "--target", "sm_90", input=without(barrier))
    assert result.returncode == 1
    assert "error: race: " in result.stderr
    assert "memref.store %fixed, %c[%row, %column]" in result.stderr
