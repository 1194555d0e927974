"""Searches such as argmax, as front ends spell them, run in parallel."""

import numpy as np
import pytest
from linalg_running import run_checked

import lowerdeck

PAIRS = """
  %wins = arith.cmpf {order}, %best, %x : f32
  %is_nan = arith.cmpf une, %best, %best : f32
  %stays = arith.ori %wins, %is_nan : i1
  %ties = arith.cmpf oeq, %best, %x : f32
  %is_earlier = arith.cmpi {tie}, %at, %here : i32
  %wins_tie = arith.andi %ties, %is_earlier : i1
  %place_stays = arith.ori %stays, %wins_tie : i1
  %value = arith.select %stays, %best, %x : f32
  %place = arith.select %place_stays, %at, %here : i32
"""
RUNNING_BEST = """
  %wins = arith.cmpf ogt, %x, %best : f32
  %value = arith.maximumf %x, %best : f32
  %place = arith.select %wins, %here, %at : i32
"""


def search(body, shape, x, start, chip):
    """Over the last two axes of `x`. Returns the values, the places and whether it ran in order."""
    source = f"""
    func.func @main(%in: tensor<{shape}xf32>, %start: tensor<4xf32>)
        -> (tensor<4xf32>, tensor<4xi32>) {{
      %first = arith.constant dense<0> : tensor<4xi32>
      %width = arith.constant {x.shape[2]} : index
      %found:2 = linalg.reduce ins(%in, %in : tensor<{shape}xf32>, tensor<{shape}xf32>)
          outs(%start, %first : tensor<4xf32>, tensor<4xi32>) dimensions = [1, 2]
          (%x: f32, %same: f32, %best: f32, %at: i32) {{
        %row = linalg.index 1 : index
        %column = linalg.index 2 : index
        %row_start = arith.muli %row, %width : index
        %step = arith.addi %row_start, %column : index
        %here = arith.index_cast %step : index to i32
        {body}
        linalg.yield %value, %place : f32, i32
      }}
      return %found#0, %found#1 : tensor<4xf32>, tensor<4xi32>
    }}"""
    program = lowerdeck.compile(source, chip)
    values, places = run_checked(program, [x, np.full(4, start, np.float32)])
    return values, places, any("serial" in name for name in program.kernels)


def with_ties():
    return np.random.default_rng(0).integers(-40, 40, (4, 7, 24)).astype(np.float32)


@pytest.mark.parametrize(("shape", "chip"), [("4x7x24", "sm_80"), ("4x?x?", "gfx942")])
def test_a_search_over_several_loops(shape, chip):
    x = with_ties()
    values, places, is_serial = search(RUNNING_BEST, shape, x, -np.inf, chip)
    assert not is_serial
    np.testing.assert_array_equal(values, x.max((1, 2)))
    np.testing.assert_array_equal(places, x.reshape(4, -1).argmax(1))


@pytest.mark.parametrize(
    ("order", "sign", "shape", "chip"),
    [("ogt", 1, "4x7x24", "sm_90a"), ("olt", -1, "4x?x?", "gfx1100")],
)
def test_a_reduction_of_pairs(order, sign, shape, chip):
    x = with_ties()
    x[1, 2, 5] = x[1, 6, 1] = np.nan
    x[2] = -np.inf
    body = PAIRS.format(order=order, tie="slt")
    values, places, is_serial = search(body, shape, sign * x, sign * -np.inf, chip)
    assert not is_serial
    np.testing.assert_array_equal(values, sign * x.max((1, 2)))
    np.testing.assert_array_equal(places, x.reshape(4, -1).argmax(1))


def test_pairs_with_another_rule_for_ties_run_in_order():
    x = with_ties()
    body = PAIRS.format(order="ogt", tie="sgt")
    _, places, is_serial = search(body, "4x7x24", x, -np.inf, "sm_80")
    assert is_serial
    np.testing.assert_array_equal(places, 7 * 24 - 1 - x.reshape(4, -1)[:, ::-1].argmax(1))


@pytest.mark.parametrize("body", [RUNNING_BEST, PAIRS.format(order="ogt", tie="slt")])
def test_an_empty_search_keeps_its_start(body):
    values, places, _ = search(body, "4x?x?", with_ties()[:, :, :0], 5, "sm_80")
    assert (values.tolist(), places.tolist()) == ([5] * 4, [0] * 4)
