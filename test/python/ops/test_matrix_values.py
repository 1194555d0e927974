"""`gpu.subgroup_mma_*`, with and without matrix instructions."""

import numpy as np
import pytest
from ops_harness import assert_same, kernel_source, on, random

import lowerdeck

everywhere = on("sm_90", "gfx942", "gfx1100", "gfx1201")


def product(shape, factor, total, *, lead, transposed=False, tile="%c0"):
    """Adds a * b twice, in a loop, to the tile of c that starts at the row `tile`."""
    m, n, k = shape
    a, b = f'!gpu.mma_matrix<{m}x{k}x{factor}, "AOp">', f'!gpu.mma_matrix<{k}x{n}x{factor}, "BOp">'
    c, rows = f'!gpu.mma_matrix<{m}x{n}x{total}, "COp">', f"leadDimension = {lead} : index"
    load, flag = "gpu.subgroup_mma_load_matrix", "{b_transpose}" * transposed
    return f"""
        %c2 = arith.constant 2 : index
        %A = {load} %a[{tile}, %c0] {{{rows}}} : !a -> {a}
        %B = {load} %b[%c0, %c0] {{{rows}{", transpose" * transposed}}} : !b -> {b}
        %C = {load} %c[{tile}, %c0] {{{rows}}} : !c -> {c}
        %D = scf.for %i = %c0 to %c2 step %c1 iter_args(%sum = %C) -> {c} {{
          %next = gpu.subgroup_mma_compute %A, %B, %sum {flag} : {a}, {b} -> {c}
          scf.yield %next : {c}
        }}
        gpu.subgroup_mma_store_matrix %D, %c[{tile}, %c0] {{{rows}}} : {c}, !c"""


@everywhere
@pytest.mark.parametrize(
    ("shape", "factor", "total", "lead", "transposed"),
    [
        ((16, 16, 16), "f16", "f32", 32, False),
        ((16, 16, 16), "f16", "f16", 32, True),
        ((16, 16, 16), "f16", "f32", 33, True),
        ((16, 16, 16), "si8", "i32", 32, True),
        ((32, 8, 16), "si8", "i32", 32, False),
        ((8, 32, 16), "ui8", "i32", 32, False),
        ((8, 8, 4), "f64", "f64", 32, False),
        ((5, 12, 7), "f32", "f32", 32, True),
    ],
)
def test_products(machine, shape, factor, total, lead, transposed):
    m, n, k = shape
    a, b = (random(factor.lstrip("su"), 32, lead, seed=seed) for seed in (1, 2))
    c = random(total, 32, lead)
    left, right = ((x.view(np.uint8) if factor == "ui8" else x).astype(float) for x in (a, b))
    expected = c.copy()
    expected[:m, :n] += (2 * left[:m, :k] @ (right.T if transposed else right)[:k, :n]).astype(
        c.dtype
    )
    body = product(shape, factor, total, lead=lead, transposed=transposed)
    machine.run(body, block=machine.lanes, known=True, a=a, b=b, c=c)
    np.testing.assert_array_equal(c, expected)


@everywhere
@pytest.mark.parametrize(("warps", "lanes"), [(1, 32), (4, 32), (2, None)])
def test_a_kernel_for_32_lanes_or_for_the_chip_s_own_runs(machine, warps, lanes):
    lanes = lanes or machine.lanes
    a, b, c = random("f16", 16 * warps, 16), random("f16", 16, 16), random("f32", 16 * warps, 16)
    expected = c + 2 * a.astype(np.float32) @ b
    body = f"""
        %x = gpu.thread_id x
        %lanes = arith.constant {lanes} : index
        %warp = arith.divui %x, %lanes : index
        %row = affine.apply affine_map<(n) -> (n * 16)>(%warp)"""
    body += product((16, 16, 16), "f16", "f32", lead=16, tile="%row")
    machine.run(body, block=lanes * warps, known=True, a=a, b=b, c=c)
    np.testing.assert_array_equal(c, expected)


@everywhere
def test_lanes_reach_every_element_of_a_widened_matrix(machine):
    x, y = random("f16", 16, 16), np.zeros((16, 16), np.float32)
    narrow, wide = (f'!gpu.mma_matrix<16x16x{element}, "COp">' for element in ("f16", "f32"))
    body = f"""
        %h = gpu.subgroup_mma_load_matrix %x[%c0, %c0] {{leadDimension = 16 : index}}
            : !x -> {narrow}
        %w = gpu.subgroup_mma_elementwise extf %h : ({narrow}) -> {wide}
        %count = arith.constant {256 // machine.lanes} : index
        %r = scf.for %i = %c0 to %count step %c1 iter_args(%m = %w) -> {wide} {{
          %e = gpu.subgroup_mma_extract_thread_local %m[%i] : {wide} -> f32
          %n = arith.negf %e : f32
          %next = gpu.subgroup_mma_insert_thread_local %n, %m[%i] : f32, {wide} -> {wide}
          scf.yield %next : {wide}
        }}
        gpu.subgroup_mma_store_matrix %r, %y[%c0, %c0] {{leadDimension = 16 : index, transpose}}
            : {wide}, !y"""
    machine.run(body, block=machine.lanes, x=x, y=y)
    assert_same(y, -x.T)


@pytest.mark.parametrize(
    ("chip", "instruction"),
    [("sm_70", "wmma.mma"), ("gfx90a", "v_mfma"), ("gfx1100", "v_wmma"), ("gfx1201", "v_wmma")],
)
def test_f16_products_use_the_matrix_instructions(chip, instruction):
    types = {"a": "memref<?x16xf16>", "b": "memref<16x16xf16>", "c": "memref<?x16xf32>"}
    body = """
        %subgroup = gpu.subgroup_id : index
        %row = affine.apply affine_map<(n) -> (n * 16)>(%subgroup)"""
    body += product((16, 16, 16), "f16", "f32", lead=16, tile="%row")
    source = kernel_source(body, types, attributes="known_block_size = array<i32: 128, 1, 1>")
    assert instruction in lowerdeck.compile(source, chip).assembly
