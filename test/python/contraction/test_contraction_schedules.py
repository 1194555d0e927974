"""Which schedule a contraction gets, and what code that gives."""

import re

import pytest
from contraction_cases import Case, matmul

import lowerdeck
from lowerdeck.errors import CompileWarning


def schedule_of(case, chip, overrides=""):
    [text] = re.findall(r"contraction\{([^}]*)\}", case.compile(chip, overrides).code.mlir)
    return dict(option.split("=") for option in text.split())


@pytest.mark.filterwarnings("ignore:.*faster with the target")
@pytest.mark.parametrize(
    ("chip", "instructions"),
    [
        ("sm_80", ["mma.sync.aligned.m16n8k16", "ldmatrix", "cp.async.cg"]),
        ("sm_90", ["mma.sync.aligned.m16n8k16", "cp.async.bulk.tensor"]),
        ("sm_90a", ["wgmma.mma_async", "cp.async.bulk.tensor"]),
    ],
)
def test_nvidia_uses_its_tensor_cores_and_copy_engine(repository, chip, instructions):
    path = repository / "benchmarks" / "linalg" / "linear_bias_relu_f16.mlir"
    assembly = lowerdeck.compile(path, chip).assembly
    assert [name for name in instructions if name not in assembly] == []
    assert ".local" not in assembly


@pytest.mark.parametrize(
    ("chip", "instruction"),
    [("gfx90a", "v_mfma"), ("gfx942", "v_mfma"), ("gfx1100", "v_wmma"), ("gfx1201", "v_wmma")],
)
@pytest.mark.parametrize(
    "case",
    [matmul(4096, 4096, 4096), matmul(1, 1, 1, "k m, n k -> m n", element="bf16", dynamic=True)],
    ids=["static", "dynamic"],
)
def test_amd_uses_matrix_instructions_without_spills(case, chip, instruction):
    assembly = case.compile(chip).assembly
    assert instruction in assembly
    spills = re.findall(r"\.(?:[sv]gpr_spill_count|private_segment_fixed_size): +(\d+)", assembly)
    assert set(spills) == {"0"}


def test_a_large_product_names_the_faster_target_for_its_chip(recwarn):
    matmul(64, 64, 64).compile("sm_90")
    matmul(2048, 2048, 2048, element="f32").compile("sm_90")
    matmul(2048, 2048, 2048).compile("sm_90", "instruction=mma")
    assert not recwarn
    with pytest.warns(CompileWarning, match="faster with the target sm_90a"):
        matmul(2048, 2048, 2048).compile("sm_90")


def test_f32_stays_f32():
    assert schedule_of(matmul(512, 512, 512, element="f32"), "sm_90a")["instruction"] == "fma"


def test_only_a_sum_whose_tiles_leave_the_chip_idle_is_split():
    assert int(schedule_of(matmul(128, 128, 32768), "sm_90a")["splits"]) > 1
    assert int(schedule_of(matmul(4096, 4096, 32768), "sm_90a")["splits"]) == 1


def test_one_row_of_tiles_has_no_clusters():
    assert schedule_of(matmul(16, 4096, 14336), "sm_90a")["cluster"] == "1"
    assert schedule_of(matmul(4096, 4096, 14336), "sm_90a")["cluster"] == "2"


def test_what_is_not_overridden_follows_what_is():
    schedule = schedule_of(matmul(4096, 4096, 4096), "sm_90a", "tile-m=64 stages=3")
    assert (schedule["tile-m"], schedule["subgroups-m"], schedule["stages"]) == ("64", "4", "3")


def test_tma_is_left_out_where_it_cannot_describe_an_operand():
    sizes = dict.fromkeys("abcd", 2) | dict.fromkeys("mnk", 64)
    case = Case("a b c d m k, d c b a k n -> a b c d m n", sizes)
    assert schedule_of(case, "sm_90a")["copies"] == "async"


@pytest.mark.parametrize(
    ("chip", "overrides", "message"),
    [
        ("sm_90a", "tile_m=64", "tile-m"),
        ("sm_90a", "tile-m=big", "takes int"),
        ("sm_90a", "stages=0", "stages must be from 1"),
        ("sm_90a", "instruction=wgma", "wgmma"),
        ("sm_90a", "tile-n=100", "tile-n to be a multiple of 64"),
        ("sm_90a", "tile-m=128 tile-n=256 stages=8", "bytes of workgroup memory"),
        ("sm_80", "instruction=wgmma", "no wgmma that multiplies f16 into f32"),
        ("sm_80", "copies=tma", "no tma copies"),
        ("gfx942", "tile-m=1", "mfma needs"),
    ],
)
def test_an_impossible_schedule_is_refused_with_its_reason(chip, overrides, message):
    with pytest.raises(lowerdeck.Error, match=message):
        matmul(256, 256, 256).compile(chip, overrides)
