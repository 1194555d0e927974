import numpy as np
import pytest
from ops_harness import assert_same, on, random


def unsigned(function):
    return lambda values: function(values.view(f"u{values.itemsize}"))


INTEGER_KINDS = {
    "addi": np.sum, "muli": np.prod, "andi": np.bitwise_and.reduce, "ori": np.bitwise_or.reduce,
    "xori": np.bitwise_xor.reduce, "maxs": np.max, "mins": np.min, "maxu": unsigned(np.max),
    "minu": unsigned(np.min),
}  # fmt: skip
FLOAT_KINDS = {
    "addf": np.sum, "mulf": np.prod, "maximumf": np.max, "minimumf": np.min, "maxnumf": np.nanmax,
    "minnumf": np.nanmin,
}  # fmt: skip


@on()
@pytest.mark.parametrize("element", ["i8", "i32", "i64", "f16", "f32", "f64"])
def test_every_kind_of_atomic(machine, element):
    is_float = element[0] == "f"
    kinds = FLOAT_KINDS if is_float else INTEGER_KINDS
    x = random(element, len(kinds), 65)
    if is_float:
        x[1], x[2:, 9] = np.where(x[1] < 0, -1, 1), np.nan
    else:
        x |= 1
    body = "".join(
        f"""%row{row} = arith.constant {row} : index
            %a{row} = memref.load %x[%row{row}, %t] : !x
            memref.atomic_rmw {kind} %a{row}, %out[%row{row}] : ({element}, !out) -> {element}\n"""
        for row, kind in enumerate(kinds)
    )
    machine.run(body, block=32, grid=2, x=x, out=(out := x[:, -1].copy()))
    expected = [
        np.array(kind(row)).astype(x.dtype) for kind, row in zip(kinds.values(), x, strict=True)
    ]
    assert_same(out, expected)


@on()
def test_a_generic_atomic_on_a_strided_view_ends_on_nan(machine):
    out = np.array([[0, 0, 0, 0], [0, 1, 0, np.nan]], np.float32)
    body = """
        %view = memref.subview %out[1, 1] [1, 2] [1, 2]
            : !out to memref<2xf32, strided<[2], offset: 5>>
        %at = arith.andi %t, %c1 : index
        memref.generic_atomic_rmw %view[%at] : memref<2xf32, strided<[2], offset: 5>> {
        ^bb0(%old: f32):
          %half = arith.constant 0.5 : f32
          %new = arith.addf %old, %half : f32
          memref.atomic_yield %new : f32
        }"""
    machine.run(body, block=64, out=out)
    assert_same(out, [[0, 0, 0, 0], [0, 17, 0, np.nan]])


@on()
def test_the_last_block_sees_what_the_others_wrote(machine):
    body = """
        %one = arith.constant 1 : i32
        %last = arith.constant 7 : i32
        %mine = memref.load %x[%t] : !x
        memref.store %mine, %partials[%t] : !partials
        %ticket = memref.atomic_rmw addi %one, %done[%c0] : (i32, !done) -> i32
        %is_last = arith.cmpi eq, %ticket, %last : i32
        scf.if %is_last {
          %all = vector.load %partials[%c0] : !partials, vector<8xi32>
          %sum = vector.reduction <add>, %all : vector<8xi32> into i32
          memref.store %sum, %out[%c0] : !out
        }"""
    x, partials, done, out = random("i32", 8), *(np.zeros(n, np.int32) for n in (8, 1, 1))
    machine.run(body, grid=8, checked=True, x=x, partials=partials, done=done, out=out)
    assert_same(out, [x.sum()])


@on()
def test_atomics_on_a_thread_s_own_memory(machine):
    ops = ["""%_m = memref.alloca() : memref<f32>; memref.store %a, %_m[] : memref<f32>;
        memref.atomic_rmw maximumf %b, %_m[] : (f32, memref<f32>) -> f32;
        memref.load %_m[] : memref<f32>"""]  # fmt: skip
    a, b = random("f32", 32), random("f32", 32, seed=1)
    np.testing.assert_array_equal(machine.map(ops, "f32", a, b)[0], np.maximum(a, b))


@on()
def test_an_atomic_may_take_the_result_of_another(machine):
    x, y = np.zeros(1, np.int32), np.zeros(1, np.int32)
    body = """
        %one = arith.constant 1 : i32
        %ticket = memref.atomic_rmw addi %one, %x[%c0] : (i32, !x) -> i32
        %sum = memref.atomic_rmw addi %ticket, %y[%c0] : (i32, !y) -> i32"""
    machine.run(body, block=10, x=x, y=y)
    assert (x[0], y[0]) == (10, sum(range(10)))


@on()
def test_an_atomic_sum_of_fp8(machine):
    x = np.zeros(4, np.int8)
    body = """
        %one = arith.constant 1.0 : f8E4M3FN
        %view = memref.view %x[%c1][] : !x to memref<f8E4M3FN>
        %old = memref.atomic_rmw addf %one, %view[] : (f8E4M3FN, memref<f8E4M3FN>) -> f8E4M3FN"""
    machine.run(body, block=8, x=x)
    assert x.tolist() == [0, 0b0_1010_000, 0, 0]


@on()
def test_an_atomic_s_body_may_call_the_math_library(machine):
    x = np.zeros(1, np.float32)
    body = """%old = memref.generic_atomic_rmw %x[%c0] : !x {
        ^bb0(%current: f32):
          %next = math.cos %current : f32
          memref.atomic_yield %next : f32
        }"""
    machine.run(body, block=3, x=x)
    np.testing.assert_allclose(x, np.cos(np.cos(1)), rtol=1e-6)
