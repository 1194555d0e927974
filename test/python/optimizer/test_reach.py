"""Kernels in other styles than the benchmarks' are optimised too, and compute the same."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from runtime.targets_under_test import on_both_devices

import lowerdeck
from lowerdeck import ir
from lowerdeck.runtime.values import aligned_empty

INPUTS = Path(__file__).parent / "Inputs"
THREADS = 64


@pytest.mark.parametrize("name", ["scratch", "padded", "sides"])
def test_the_aligned_entry_loads_vectors(name):
    assembly = lowerdeck.compile(INPUTS / f"{name}.mlir", "sm_90").code.assembly
    assert re.search(r"ld\.global\.nc\.v4", assembly)


@on_both_devices
@pytest.mark.parametrize("step", [1, 2])
def test_a_stride_that_the_type_leaves_open(step, machine):
    x, out = (aligned_empty((256 * step,), np.dtype(np.int32))[::step] for _ in range(2))
    x[...] = np.arange(256)
    machine.check(
        INPUTS / "padded.mlir",
        2,
        lambda program, device: program.kernels["padded"].launch(
            x, out, grid=1, block=256, device=device
        ),
    )
    np.testing.assert_array_equal(out, x.sum() - x)


def random_graph(seed):
    """Each block scrambles a value and stores it. A jump back costs fuel, so all runs end."""
    choose, count = random.Random(seed), 6
    lines = ["cf.br ^b0(%start, %fuel : i32, i32)"]
    for at in range(count):
        onward = [choose.randint(at + 1, min(at + 3, count)) for _ in range(2)]
        kind = choose.choice(["jump", "branch", "branch", "back"])
        if kind == "back":
            onward[0] = choose.randint(max(at - 1, 0), at)
        first, second = (
            f"^b{onward[0]}(%w{at}, %less{at} : i32, i32)",
            f"^b{onward[1]}(%v{at}, %less{at} : i32, i32)",
        )
        test = f"sgt, %f{at}, %zero" if kind == "back" else f"sge, %bits{at}, %three"
        lines += [
            f"^b{at}(%v{at}: i32, %f{at}: i32):",
            f"%k{at} = arith.constant {2 * choose.randrange(99) + 3} : i32",
            f"%m{at} = arith.muli %v{at}, %k{at} : i32",
            f"%w{at} = arith.addi %m{at}, %f{at} : i32",
            f"%less{at} = arith.subi %f{at}, %three : i32",
            f"%bits{at} = arith.andi %w{at}, %seven : i32",
            f"memref.store %w{at}, %out[%i] : memref<?xi32>",
            f"%p{at} = arith.cmpi {test} : i32",
            f"cf.br {first}" if kind == "jump" else f"cf.cond_br %p{at}, {first}, {second}",
        ]
    body = "\n".join(lines)
    return f"""
    gpu.module @kernels {{
      gpu.func @graph(%out: memref<?xi32>) kernel {{
        %zero = arith.constant 0 : i32
        %three = arith.constant 3 : i32
        %seven = arith.constant 7 : i32
        %i = gpu.global_id x
        %start = arith.index_cast %i : index to i32
        %fuel = arith.remui %start, %seven : i32
        {body}
      ^b{count}(%last: i32, %left: i32):
        %stored = memref.load %out[%i] : memref<?xi32>
        %result = arith.subi %stored, %last : i32
        %both = arith.addi %result, %left : i32
        memref.store %both, %out[%i] : memref<?xi32>
        gpu.return
      }}
    }}"""


def test_structured_graphs_compute_the_same():
    structured = 0
    for seed in range(30):
        module = ir.parse(random_graph(seed))
        lowerdeck.Pipeline.parse("structure-control-flow").run(module)
        if "cf.br" in ir.op_names(module):
            continue
        structured += 1
        results = [np.zeros(THREADS, np.int32) for _ in range(2)]
        for source, out in zip((random_graph(seed), ir.to_text(module)), results, strict=True):
            program = lowerdeck.compile(source, "sm_90", 0)
            program.kernels["graph"].launch(out, grid=1, block=THREADS, device="sim")
        np.testing.assert_array_equal(*results, err_msg=f"seed {seed}")
    assert structured > 15


def compiled(statement):
    source = f"""
    gpu.module @kernels {{
      gpu.func @k(%x: memref<?x?xf32>, %y: memref<?x?xf32>) kernel {{
        %column = gpu.global_id x
        %row = gpu.global_id y
        {statement}
        gpu.return
      }}
    }}"""
    return lowerdeck.compile(source, "sm_90")


def test_neighbours_are_not_merged_if_their_data_decides_who_stores():
    program = compiled("""
        %v = memref.load %x[%row, %column] : memref<?x?xf32>
        %is_number = arith.cmpf ord, %v, %v : f32
        scf.if %is_number {
          memref.store %v, %y[%row, %column] : memref<?x?xf32>
        }""")
    assert program.specs[0].entries[0].takes_grid
    assert not re.search(r"ld\.global\S*\.v\d", program.assembly)


def test_rows_along_x_are_merged_only_into_vectors():
    program = compiled("""
        %v = memref.load %x[%column, %row] : memref<?x?xf32>
        memref.store %v, %y[%column, %row] : memref<?x?xf32>""")
    assert [entry.symbol for entry in program.specs[0].entries] == ["k_aligned", "k"]


def test_a_proved_stride_survives_folding():
    module = ir.parse((INPUTS / "padded.mlir").read_text())
    lowerdeck.Pipeline.parse("specialize-kernels,merge-threads,vectorize-accesses").run(module)
    ir.run_native(module, "canonicalize", verify=True)
    assert "vector.load" in ir.op_names(module)
