"""The race detector keeps only a few accesses for each address. A model keeps them all."""

import itertools
import random

import numpy as np
import pytest
from simulator.simulated import kernel_source

import lowerdeck
from lowerdeck.simulator.check.checker import check

BLOCKS, THREADS, CELLS, STEPS = 3, 40, 6, 6
IDLE, READ, WRITE, UPDATE, READ_PAIR = range(5)

# Each thread follows a script: at each step one kind of access to one cell, then maybe a barrier.
SCRIPTED = kernel_source(
    "(%kinds: memref<?x?xindex>, %places: memref<?x?xindex>, %barriers: memref<?xi1>, "
    "%cells: memref<?xi32>, %sums: memref<?xi32>)",
    """%steps = memref.dim %barriers, %c0 : memref<?xi1>
    scf.for %step = %c0 to %steps step %c1 {
      %kind = memref.load %kinds[%step, %i] : memref<?x?xindex>
      %place = memref.load %places[%step, %i] : memref<?x?xindex>
      %unique = affine.apply affine_map<(step, i) -> (1000 + 1000 * step + 7 * i)>(%step, %i)
      %value = arith.index_cast %unique : index to i32
      %seen = scf.index_switch %kind -> i32
      case 1 { %v = memref.load %cells[%place] : memref<?xi32>  scf.yield %v : i32 }
      case 2 { memref.store %value, %cells[%place] : memref<?xi32>  scf.yield %value : i32 }
      case 3 {
        %v = memref.atomic_rmw mins %value, %cells[%place] : (i32, memref<?xi32>) -> i32
        scf.yield %value : i32
      }
      case 4 {
        %pair = vector.load %cells[%place] : memref<?xi32>, vector<2xi32>
        %v = vector.reduction <add>, %pair : vector<2xi32> into i32
        scf.yield %v : i32
      }
      default { scf.yield %value : i32 }
      memref.store %seen, %sums[%i] : memref<?xi32>
      %waits = memref.load %barriers[%step] : memref<?xi1>
      scf.if %waits { gpu.barrier }
    }""",
)


def races(first, second, barriers):
    (step, thread, kind, place), (later, other, other_kind, other_place) = first, second
    cells = {place, place + (kind == READ_PAIR)}
    if cells.isdisjoint({other_place, other_place + (other_kind == READ_PAIR)}):
        return False
    if {kind, other_kind} <= {READ, READ_PAIR} or kind == other_kind == UPDATE or thread == other:
        return False
    return thread // THREADS != other // THREADS or not barriers[step:later].any()


@pytest.mark.parametrize("chip", ["sm_90", "gfx942"])
def test_the_verdict_is_the_models(chip):
    kernel = lowerdeck.compile(SCRIPTED, chip, opt_level=0).kernels["k"]
    choose, verdicts = random.Random(0), []
    for trial in range(150):
        kinds, places = np.zeros((2, STEPS, BLOCKS * THREADS), "i8")
        barriers = np.array([choose.random() < 0.6 for _ in range(STEPS)])
        for _ in range(choose.randrange(2, 9)):
            at = choose.randrange(STEPS), choose.choice([0, 0, 1, 1, 33, 39, 40, 119])
            kinds[at] = choose.choice([READ, READ, READ_PAIR, WRITE, UPDATE])
            places[at] = choose.randrange(CELLS - 3)
        accesses = [(*at, kinds[*at], places[*at]) for at in np.argwhere(kinds != IDLE)]
        expected = any(races(*pair, barriers) for pair in itertools.combinations(accesses, 2))
        arrays = (kinds, places, barriers, np.zeros(CELLS, "i4"), np.zeros(BLOCKS * THREADS, "i4"))

        def run(device, arrays=arrays):
            kernel.launch(*arrays, grid=(BLOCKS, 1, 1), block=(THREADS, 1, 1), device=device)

        found = {finding.kind for finding in check(run, seeds=[trial if trial % 2 else None])}
        assert found == ({"race"} if expected else set()), (accesses, barriers)
        verdicts.append(expected)
    assert 30 < sum(verdicts) < 120
