"""Calls, loops, symbols and calling conventions."""

import ctypes

import numpy as np
import pytest
from ops_harness import assert_same, kernel_source, on, random

import lowerdeck


@on()
def test_a_callee_with_branches_runs_inside_a_loop(machine):
    collatz = """
        func.func @halve(%n: i32) -> i32 {
          %one = arith.constant 1 : i32
          %half = arith.shrui %n, %one : i32
          return %half : i32
        }
        func.func @next(%n: i32) -> i32 attributes {no_inline} {
          %odd = arith.trunci %n : i32 to i1
          cf.cond_br %odd, ^grow, ^shrink
        ^grow:
          %three = arith.constant 3 : i32
          %grown = arith.muli %n, %three : i32
          return %grown : i32
        ^shrink:
          %half = func.call @halve(%n) : (i32) -> i32
          return %half : i32
        }"""
    body = """affine.for %round = 0 to 2 {
          %n = memref.load %x[%t] : !x
          %next = func.call @next(%n) : (i32) -> i32
          memref.store %next, %x[%t] : !x
        }"""
    x = np.arange(8, dtype=np.int32)
    machine.run(body, block=8, beside=collatz, x=x)
    assert_same(x, [0, 9, 3, 27, 1, 45, 9, 63])


@on()
def test_linalg_and_a_strided_copy_in_one_thread(machine):
    a, c, out = random("f32", 4, 4), random("f32", 4, 4, seed=1), np.zeros((2, 2), np.float32)
    expected = (c + a @ a)[1::2, ::2]
    body = """
        linalg.matmul ins(%a, %a : !a, !a) outs(%c : !c)
        %part = memref.subview %c[1, 0] [2, 2] [2, 2]
            : !c to memref<2x2xf32, strided<[8, 2], offset: 4>>
        memref.copy %part, %out : memref<2x2xf32, strided<[8, 2], offset: 4>> to !out"""
    machine.run(body, a=a, c=c, out=out)
    np.testing.assert_array_equal(out, expected)


@on()
def test_a_mapped_forall_runs_each_iteration_once(machine):
    body = """
        scf.forall (%i) in (5) {
          scf.forall (%j, %k) = (1, 0) to (7, 9) step (2, 1) {
            %old = memref.load %out[%i, %j, %k] : !out
            %one = arith.constant 1 : i32
            %new = arith.addi %old, %one : i32
            memref.store %new, %out[%i, %j, %k] : !out
          } {mapping = [#gpu.thread<y>, #gpu.thread<x>]}
        } {mapping = [#gpu.block<x>]}"""
    out, expected = np.zeros((2, 5, 7, 9), np.int32)
    machine.run(body, grid=2, block=(4, 2, 1), checked=True, out=out)
    expected[:, 1::2] = 1
    assert_same(out, expected)


@on()
def test_kernels_and_globals_of_any_name_in_several_modules(machine):
    def module(name, kernel, number):
        return f"""gpu.module @{name} {{
            memref.global constant @"table.0" : memref<2xi32> = dense<[0, {number}]>
            gpu.func @"{kernel}"(%out: memref<2xi32>) kernel {{
              %t = gpu.thread_id x
              %table = memref.get_global @"table.0" : memref<2xi32>
              %v = memref.load %table[%t] : memref<2xi32>
              memref.atomic_rmw addi %v, %out[%t] : (i32, memref<2xi32>) -> i32
              gpu.return
            }}
        }}"""

    kernels = [("a", "add.to", 1), ("b", "add.to", 10), ("c", "add_to", 100), ("d", "1", 1000)]
    launches = "\n".join(
        f'gpu.launch_func @{name}::@"{kernel}" blocks in (%c1, %c1, %c1) '
        "threads in (%c2, %c1, %c1) args(%out : memref<2xi32>)"
        for name, kernel, _ in kernels
    )
    source = f"""module attributes {{gpu.container_module}} {{
        {" ".join(module(*kernel) for kernel in kernels)}
        func.func @main(%out: memref<2xi32>) {{
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          {launches}
          return
        }}
    }}"""
    program, out = lowerdeck.compile(source, machine.chip), np.zeros(2, np.int32)
    program.run("main", out, device=machine.device)
    program.kernels["1"].launch(out, grid=(1, 1, 1), block=(2, 1, 1), device=machine.device)
    assert_same(out, [0, 2111])


@on()
@pytest.mark.parametrize("opt_level", [0, 2])
def test_bare_pointers(machine, opt_level):
    body = """%v = memref.load %x[%c1, %t] : !x
        %scaled = arith.mulf %v, %scale : f32
        memref.store %scaled, %out[%t] : !out"""
    types = {"x": "memref<2x32xf32>", "scale": "f32", "out": "memref<32xf32>"}
    program = lowerdeck.compile(
        kernel_source(body, types), machine.chip, opt_level, bare_pointers=True
    )
    x, out = random("f32", 2, 32), np.zeros(32, np.float32)
    program.kernels["k"].launch(
        x, 3.0, out, grid=(1, 1, 1), block=(32, 1, 1), device=machine.device
    )
    assert_same(out, x[1] * 3)


@on()
def test_printing_reads_each_value_at_its_own_width(machine, capfd):
    body = r"""%byte = arith.constant -3 : i8
        %half = arith.constant 1.5 : f16
        %pair = arith.constant dense<[[1, 2]]> : vector<1x2xi16>
        gpu.printf "%d %d %lld %.2f\n", %c1, %byte, %byte, %half : index, i8, i8, f16
        vector.print %pair : vector<1x2xi16>
        %unsigned = builtin.unrealized_conversion_cast %byte : i8 to ui8
        vector.print %unsigned : ui8
        %point = arith.constant dense<7> : vector<i32>
        vector.print %point : vector<i32>"""
    machine.run(body, waited_for=np.zeros(1, np.int32))  # A launch waits only for host arrays.
    ctypes.CDLL(None).fflush(None)  # The driver prints through C's buffer.
    assert capfd.readouterr().out == "1 -3 -3 1.50\n( ( 1, 2 ) )\n253\n( 7 )\n"


@on()
def test_a_view_may_run_backwards(machine):
    body = """%view = memref.subview %x[62] [32] [-2]
            : !x to memref<32xf32, strided<[-2], offset: 62>>
        %v = memref.load %view[%t] : memref<32xf32, strided<[-2], offset: 62>>
        memref.store %v, %out[%t] : !out"""
    x, out = np.arange(64, dtype=np.float32), np.zeros(32, np.float32)
    machine.run(body, block=32, x=x, out=out)
    assert_same(out, x[62::-2])


@on()
def test_functions_are_passed_and_chosen_at_run_time(machine):
    functions = """
        func.func @same(%v: f32) -> f32 { return %v : f32 }
        func.func @negated(%v: f32) -> f32 {
          %r = arith.negf %v : f32
          return %r : f32
        }
        func.func @apply(%f: (f32) -> f32, %v: f32) -> f32 {
          %r = func.call_indirect %f(%v) : (f32) -> f32
          return %r : f32
        }"""
    body = """
        %same = func.constant @same : (f32) -> f32
        %negated = func.constant @negated : (f32) -> f32
        %odd = arith.index_cast %t : index to i1
        %f = arith.select %odd, %negated, %same : (f32) -> f32
        %v = memref.load %x[%t] : !x
        %r = func.call @apply(%f, %v) : ((f32) -> f32, f32) -> f32
        memref.store %r, %x[%t] : !x"""
    x = np.arange(1, 5, dtype=np.float32)
    machine.run(body, block=4, beside=functions, x=x)
    assert_same(x, [1, -2, 3, -4])


@on()
@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_in_one_thread(machine, axis):
    x, y = 100 + random("f32", 3, 5), np.zeros((3, 5), np.float32)
    machine.run(f"linalg.softmax dimension({axis}) ins(%x : !x) outs(%y : !y)", x=x, y=y)
    weights = np.exp(x - 100)
    np.testing.assert_allclose(y, weights / weights.sum(axis, keepdims=True), rtol=1e-6)


@on()
def test_a_strided_dma_fetches_a_tile(machine):
    x, y = random("i32", 4, 8), np.zeros((3, 2), np.int32)
    body = """
        %c2 = arith.constant 2 : index
        %c6 = arith.constant 6 : index
        %c8 = arith.constant 8 : index
        %tag = memref.alloc() : memref<1xi32>
        %tile = memref.alloc() : memref<3x2xi32, 3>
        memref.dma_start %x[%c1, %c2], %tile[%c0, %c0], %c6, %tag[%c0], %c8, %c2
            : !x, memref<3x2xi32, 3>, memref<1xi32>
        memref.dma_wait %tag[%c0], %c6 : memref<1xi32>
        affine.dma_start %tile[0, 0], %y[0, 0], %tag[0], %c6 : memref<3x2xi32, 3>, !y, memref<1xi32>
        affine.dma_wait %tag[0], %c6 : memref<1xi32>"""
    machine.run(body, x=x, y=y)
    assert_same(y, x[1:, 2:4])


@on()
def test_a_scoped_buffer_grows_and_loses_its_rank(machine):
    x = np.zeros(4, np.int64)
    body = """memref.alloca_scope {
          %small = memref.alloc() : memref<4xindex>
          memref.store %t, %small[%t] : memref<4xindex>
          %large = memref.realloc %small : memref<4xindex> to memref<8xindex>
          %any = memref.cast %large : memref<8xindex> to memref<*xindex>
          %rank = memref.rank %any : memref<*xindex>
          %size = memref.dim %any, %c0 : memref<*xindex>
          %again = memref.cast %any : memref<*xindex> to memref<?xindex>
          %kept = memref.load %again[%t] : memref<?xindex>
          %sum = affine.apply affine_map<(a, b, c) -> (a * 100 + b * 10 + c)>(%rank, %size, %kept)
          %r = arith.index_cast %sum : index to i64
          memref.store %r, %x[%t] : !x
        }"""
    machine.run(body, block=4, x=x)
    assert_same(x, [180, 181, 182, 183])


@on()
def test_warps_and_lanes_share_a_forall(machine):
    x = np.zeros((5, 70), np.int32)
    body = """%one = arith.constant 1 : i32
        scf.forall (%i) in (5) {
          scf.forall (%j) in (70) {
            %old = memref.atomic_rmw addi %one, %x[%i, %j] : (i32, !x) -> i32
          } {mapping = [#gpu.lane<linear_dim_0>]}
        } {mapping = [#gpu.warp<x>]}"""
    machine.run(body, block=80, x=x)
    assert_same(x, np.ones_like(x))


@on()
def test_a_forall_is_shared_among_warpgroups(machine):
    x = np.zeros(5, np.int32)
    body = """%one = arith.constant 1 : i32
        scf.forall (%i) in (5) {
          %old = memref.atomic_rmw addi %one, %x[%i] : (i32, !x) -> i32
        } {mapping = [#gpu.warpgroup<x>]}"""
    machine.run(body, block=8 * machine.lanes, x=x)
    assert_same(x, [4 * machine.lanes] * 5)


@on()
def test_lane_0_works_on_what_all_lanes_hold(machine):
    x, y = random("f32", 32, 2), np.zeros((2, 32), np.float32)
    body = """
        %row = vector.load %x[%t, %c0] : !x, vector<1x2xf32>
        %column = gpu.warp_execute_on_lane_0(%t)[32]
            args(%row : vector<1x2xf32>) -> (vector<2x1xf32>) {
        ^bb0(%rows: vector<32x2xf32>):
          %columns = vector.shape_cast %rows : vector<32x2xf32> to vector<2x32xf32>
          gpu.yield %columns : vector<2x32xf32>
        }
        vector.store %column, %y[%c0, %t] : !y, vector<2x1xf32>"""
    machine.run(body, block=32, x=x, y=y)
    assert_same(y, x.reshape(2, 32))


@on()
def test_a_swizzled_tile_transposes(machine):
    x = random("f32", 8, 8)
    expected, tile = x.T.copy(), "memref<8x8xf32, affine_map<(i, j) -> (i, (i + j) mod 8)>, 3>"
    body = f"""
        %tile = memref.alloc() : {tile}
        %row = gpu.thread_id y
        %v = memref.load %x[%row, %t] : !x
        affine.store %v, %tile[symbol(%row), symbol(%t)] : {tile}
        gpu.barrier
        %w = memref.load %tile[%t, %row] : {tile}
        memref.store %w, %x[%row, %t] : !x"""
    machine.run(body, block=(8, 8, 1), checked=True, x=x)
    assert_same(x, expected)
