"""What contraction kernels compute, on the simulator and on a GPU."""

import numpy as np
import pytest
from contraction_cases import CASES, Case, matmul
from hypothesis import given, settings
from hypothesis import strategies as st

import lowerdeck
from lowerdeck.simulator.check.checker import check
from lowerdeck.simulator.device import Simulator

CHIPS = ["sm_80", "sm_90a", "gfx942", "gfx1100"]

SCHEDULES = [
    ("sm_90a", "tile-m=128 tile-n=256"),
    ("sm_90a", "tile-m=64 tile-n=64 stages=2 blocks=2 band=2"),
    ("sm_90a", "tile-m=64 tile-n=192 tile-k=128 splits=2"),
    ("sm_90a", "tile-m=64 tile-n=128 cluster=2 blocks=4 stages=2"),
    ("sm_90a", "tile-m=128 tile-n=128 copies=async"),
    ("sm_90", "tile-m=128 tile-n=128 copies=tma"),
    ("sm_80", "tile-m=128 tile-n=256 tile-k=32"),
    ("sm_80", "tile-m=64 tile-n=64 splits=4"),
    ("sm_70", ""),
    ("gfx90a", "tile-m=128 tile-n=128"),
    ("gfx1100", "tile-m=128 tile-n=128 splits=3"),
    ("gfx1201", ""),
]


def assert_right(case, program, device, misaligned=False):
    arguments = case.arguments(misaligned)
    expected = case.expected(arguments)
    [result] = program.run("main", *arguments, device=device)
    np.testing.assert_array_equal(result, expected)


def assert_right_and_clean(case, program, misaligned=False):
    findings = check(lambda device: assert_right(case, program, device, misaligned), seeds=(1,))
    assert [str(finding) for finding in findings] == []


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("name", CASES)
def test_default_schedule(name, chip):
    assert_right_and_clean(CASES[name], CASES[name].compile(chip))


@pytest.mark.parametrize("chip", CHIPS)
def test_misaligned_arguments(chip):
    assert_right_and_clean(CASES["linear"], CASES["linear"].compile(chip), misaligned=True)


@pytest.mark.parametrize(("chip", "schedule"), SCHEDULES)
def test_overridden_schedule(chip, schedule):
    case = matmul(136, 200, 264)
    assert_right_and_clean(case, case.compile(chip, schedule))


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
def test_tf32_when_asked(chip, device):
    program = CASES["f32"].compile(chip, "tf32")
    assert ".tf32.tf32" in program.assembly
    assert_right(CASES["f32"], program, device)


@pytest.mark.parametrize("copies", ["tma", "async"])
@pytest.mark.parametrize("name", ["convolution", "channels-first-convolution"])
def test_convolution_with_each_engine(name, copies):
    assert_right_and_clean(CASES[name], CASES[name].compile("sm_90a", f"copies={copies}"))


@pytest.mark.parametrize("chip", CHIPS)
def test_one_program_takes_any_sizes(chip):
    program = matmul(1, 1, 1, dynamic=True).compile(chip, "tile-m=64 tile-n=64")
    size = st.one_of(st.integers(0, 80), st.sampled_from([8, 64, 72]))

    @settings(max_examples=8)
    @given(size, size, size, st.booleans())
    def run(m, n, k, misaligned):
        assert_right(matmul(m, n, k), program, "sim", misaligned)

    run()


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_dynamic_sizes_choose_among_three_kernels(device):
    program = matmul(1, 1, 1, dynamic=True).compile("sm_90a")
    assert {f"main_contraction{s}" for s in ("", "_medium", "_small")} <= program.kernels.keys()
    for rows in (9, 67 * 64 - 3, 67 * 128 - 3):
        assert_right(matmul(rows, 8, 8), program, device)


class SmallCard(Simulator):
    """Cuts persistent grids down to three units, as CUDA does to those of its card."""

    def prepare(self, launch):
        if launch.persistent:
            launch = launch._replace(shape=launch.shape.on_at_most(3))
            self.grid = launch.shape.grid
        return super().prepare(launch)


@pytest.mark.parametrize(("cluster", "blocks"), [(1, 3), (2, 2)])
def test_a_card_with_fewer_units_does_all_the_work(cluster, blocks):
    case, card = matmul(256, 128, 64), SmallCard()
    program = case.compile("sm_90a", f"copies=tma tile-m=64 tile-n=64 cluster={cluster}")
    arguments = case.arguments()
    [result] = program.run("main", *arguments, device=card)
    assert "%nctaid.x" in program.assembly  # LLVM has not taken the grid for a constant.
    assert card.grid == (blocks, 1, 1)
    np.testing.assert_array_equal(result, case.expected(arguments))


@pytest.mark.gpu
@pytest.mark.parametrize("chip", ["sm_80", "sm_90a"])
@pytest.mark.parametrize("name", CASES)
def test_default_schedule_on_a_gpu(name, chip):
    program = CASES[name].compile(chip)
    for misaligned in (False, True):
        assert_right(CASES[name], program, "cuda", misaligned)


@pytest.mark.gpu
@pytest.mark.parametrize(("chip", "schedule"), [s for s in SCHEDULES if s[0].startswith("sm_9")])
@pytest.mark.parametrize("operands", ["m k, k n", "k m, n k"])
@pytest.mark.filterwarnings("ignore:.*faster with the target")
def test_overridden_schedule_on_a_gpu(operands, chip, schedule):
    case = Case(f"{operands} -> m n", {"m": 2504, "n": 3000, "k": 712}, bias=True)
    assert_right(case, case.compile(chip, schedule), "cuda")


VIEWS = """
!view = memref<?x?xf16, strided<[?, STEP], offset: ?>>
!result = memref<?x?xf32, strided<[?, STEP], offset: ?>>
func.func @main(%a: !view, %b: !view, %c: !result) {
  linalg.matmul ins(%a, %b : !view, !view) outs(%c : !result)
  return
}
"""


@pytest.mark.parametrize("chip", ["sm_90a", "gfx942"])
@pytest.mark.parametrize(
    ("step", "views"),
    [
        ("1", [np.s_[:24, 8:32], np.s_[1:25, 3:27], np.s_[23::-1, :24]]),
        ("?", [np.s_[:24, ::2], np.s_[::-2, 24:]]),
    ],
    ids=["contiguous-rows", "any-strides"],
)
def test_views_of_larger_arrays(chip, step, views):
    program = lowerdeck.compile(VIEWS.replace("STEP", step), chip)
    for view in views:
        a, b, c = matmul(48, 48, 48).arguments()
        expected = c.copy()
        expected[view] += a[view].astype(np.float32) @ b[view].astype(np.float32)
        program.run("main", a[view], b[view], c[view], device="sim")
        np.testing.assert_array_equal(c, expected)
