"""Kernels that the optimiser has got wrong, or that no generated one resembles."""

import re
from pathlib import Path

import numpy as np
import pytest
from generated.trial import CHIPS, Lowering

import lowerdeck
from lowerdeck import ir
from lowerdeck.simulator.check.checker import check

WORKGROUP = "#gpu.address_space<workgroup>"


def source(signature, body):
    return f"""module attributes {{gpu.container_module}} {{ gpu.module @m {{
      gpu.func @k{signature} kernel {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %t = gpu.global_id x
        {body}
        gpu.return
      }} }} }}"""


def findings(text, chip, *arguments, grid=(1, 1, 1), block=(64, 1, 1)):
    kernel = Lowering(2).compile(text, chip).kernels["k"]
    assert kernel.entry_for(*arguments, grid=grid, block=block).symbol != "k"
    return check(lambda device: kernel.launch(*arguments, grid=grid, block=block, device=device))


def test_llvm_forwards_no_store_across_a_barrier():
    """It would, through a `noalias` argument. The simulator runs the code from before LLVM."""
    body = """
        %seven = arith.constant 7 : i32
        %nine = arith.constant 9 : i32
        %next = arith.addi %t, %c1 : index
        memref.store %seven, %x[%t] : memref<256xi32>
        gpu.barrier
        memref.store %nine, %x[%next] : memref<256xi32>
        gpu.barrier
        %v = memref.load %x[%t] : memref<256xi32>
        memref.store %v, %out[%t] : memref<256xi32>"""
    text = source("(%x: memref<256xi32>, %out: memref<256xi32>)", body)
    entries = lowerdeck.compile(text, "sm_90").assembly.split(".entry")[1:]
    assert len(entries) > 1
    assert all(re.search(r"ld\.global", entry) for entry in entries)


@pytest.mark.parametrize("name", ["remui", "remsi", "floordivsi"])
def test_a_division_stays_in_a_loop_that_may_not_run(name):
    body = f"""
        scf.for %i = %c0 to %n step %c1 {{
          %part = arith.{name} %t, %n : index
          memref.store %part, %x[%i] : memref<?xindex>
        }}"""
    module = ir.parse(source("(%x: memref<?xindex>, %n: index)", body))
    lowerdeck.Pipeline.parse("hoist-invariants{chip=sm_90}").run(module)
    assert str(module).index("scf.for") < str(module).index(f"arith.{name}")


@pytest.mark.parametrize("chip", CHIPS)
def test_an_array_of_one_column(chip):
    """Other indices mean the same address here, for the merged threads that are beyond its edge."""
    body = """
        %y = gpu.global_id y
        %rows = arith.constant 47 : index
        %in_x = arith.cmpi slt, %t, %c1 : index
        %in_y = arith.cmpi slt, %y, %rows : index
        %inside = arith.andi %in_x, %in_y : i1
        scf.if %inside {
          %v = memref.load %x[%y, %t] : memref<47x1xi8>
          memref.store %v, %out[%y, %t] : memref<47x1xi8>
        }"""
    text = source("(%x: memref<47x1xi8>, %out: memref<47x1xi8>)", body)
    x, out = np.arange(47, dtype=np.int8).reshape(47, 1), np.zeros((47, 1), np.int8)
    assert findings(text, chip, x, out, grid=(1, 6, 1), block=(32, 8, 1)) == []
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("trips", [0, 3])
def test_scratch_that_a_loop_overwrites_is_not_read_before_it(trips):
    body = f"""
        %tile = memref.alloc() : memref<64xindex, {WORKGROUP}>
        %own = gpu.thread_id x
        %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %t) -> index {{
          memref.store %so_far, %tile[%own] : memref<64xindex, {WORKGROUP}>
          %v = memref.load %tile[%own] : memref<64xindex, {WORKGROUP}>
          %next = arith.addi %v, %i : index
          scf.yield %next : index
        }}
        memref.store %sum, %out[%t] : memref<?xindex>"""
    out = np.zeros(64, np.int64)
    assert findings(source("(%out: memref<?xindex>, %n: index)", body), "sm_90", out, trips) == []
    np.testing.assert_array_equal(out, np.arange(64) + sum(range(trips)))


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("far", [2**31 - 16, 2**32 - 16, 2**33])
def test_offsets_past_32_bits(chip, far):
    """A view that starts far before a small array stands in for a huge one."""
    huge = f"memref<{2 * far}xi8, strided<[1], offset: ?>>"
    body = f"""
        %back = arith.constant {-far} : index
        %huge = memref.reinterpret_cast %x to offset: [%back], sizes: [{2 * far}], strides: [1]
            : memref<64xi8> to {huge}
        %far = arith.constant {far} : index
        %i = arith.addi %far, %t : index
        %v = memref.load %huge[%i] : {huge}
        memref.store %v, %out[%t] : memref<64xi8>"""
    x, out = np.arange(64, dtype=np.int8), np.zeros(64, np.int8)
    assert findings(source("(%x: memref<64xi8>, %out: memref<64xi8>)", body), chip, x, out) == []
    np.testing.assert_array_equal(out, x)


@pytest.mark.parametrize("lowering", [Lowering(1), Lowering(2, blocks=(2,))], ids=["pad", "merge"])
def test_a_reshaped_buffer_is_still_new_in_each_iteration(lowering):
    """No barrier follows the reads, so the compiler must add one before it reuses the bytes."""
    tile = f"memref<32x32xindex, {WORKGROUP}>"
    body = f"""
        %x = gpu.thread_id x
        %y = gpu.thread_id y
        %last = scf.for %i = %c0 to %n step %c1 iter_args(%v = %t) -> index {{
          %tile = memref.alloc() : {tile}
          memref.store %v, %tile[%y, %x] : {tile}
          gpu.barrier
          %turned = memref.load %tile[%x, %y] : {tile}
          scf.yield %turned : index
        }}
        memref.store %last, %out[%y, %t] : memref<32x64xindex>"""
    text = source("(%out: memref<32x64xindex>, %n: index)", body)
    kernel, out = lowering.compile(text, "sm_90").kernels["k"], np.zeros((32, 64), np.int64)
    shape = {"grid": (2, 1, 1), "block": (32, 32, 1)}
    assert check(lambda device: kernel.launch(out, 2, **shape, device=device)) == []
    np.testing.assert_array_equal(out, np.tile(np.arange(64), (32, 1)))


@pytest.mark.timeout(60, method="thread")
def test_many_guarded_loads_compile():
    """Merging threads gives this hundreds of like blocks, which the conversion must not merge."""
    assert (
        "kernel_aligned"
        in lowerdeck.compile(Path(__file__).parent / "Inputs/like-blocks.mlir").assembly
    )
