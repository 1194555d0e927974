"""Register layouts: AMD's against a table of them, NVIDIA's against NumPy and the GPU."""

import ml_dtypes
import numpy as np
import pytest
from simulator.simulated import WORKGROUP, check_launch, kernel_source, launch

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i8": np.int8,
    "i32": np.int32,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
}


def small(element, *shape):
    """Whole numbers, so that sums are exact in any order."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(DTYPES[element])


def on_registers(instruction, *operands):
    """Each operand is a row of registers for each lane. `%r` replaces the last."""
    types = [f"vector<{shape}x{element}>" for shape, element in operands]
    memrefs = [f"memref<?x{shape}x{element}>" for shape, element in operands]
    places = [f"%m{n}[%t{', %c0' * (1 + str(s).count('x'))}]" for n, (s, _) in enumerate(operands)]
    loads = "\n".join(
        f"%v{n} = vector.transfer_read {places[n]}, %zero{n} : {memrefs[n]}, {types[n]}"
        for n in range(len(operands))
    )
    zeros = "\n".join(
        f"%zero{n} = ub.poison : {element}" for n, (_, element) in enumerate(operands)
    )
    return kernel_source(
        "(" + ", ".join(f"%m{n}: {memref}" for n, memref in enumerate(memrefs)) + ")",
        f"""{zeros} {loads} {instruction.format(*types)}
        vector.transfer_write %r, {places[-1]} : {types[-1]}, {memrefs[-1]}""",
    )


def by_lane(matrix, outer, inner):
    """Rows split as (outer, lane group, inner), and a lane for each column of each group."""
    split = matrix.reshape(outer, -1, inner, matrix.shape[1])
    return np.ascontiguousarray(split.transpose(1, 3, 0, 2)).reshape(-1, outer * inner)


@pytest.mark.parametrize(
    ("chip", "size", "depth", "factor", "result", "outer", "inner"),
    [
        ("gfx942", 16, 16, "f16", "f32", 1, 4),
        ("gfx942", 32, 8, "bf16", "f32", 4, 4),
        ("gfx942", 16, 4, "f32", "f32", 1, 4),
        ("gfx942", 16, 4, "f64", "f64", 4, 1),
        ("gfx942", 32, 16, "i8", "i32", 4, 4),
        ("gfx942", 16, 32, "f8E4M3FNUZ", "f32", 1, 4),
        ("gfx950", 16, 32, "f16", "f32", 1, 4),
        ("gfx1100", 16, 16, "f16", "f32", 8, 1),
        ("gfx1100", 16, 16, "i8", "i32", 8, 1),
        ("gfx1201", 16, 16, "bf16", "f32", 1, 8),
        ("gfx1201", 16, 16, "f16", "f16", 1, 8),
    ],
)
def test_amd_products(chip, size, depth, factor, result, outer, inner):
    is_mfma = chip.startswith("gfx9")
    lanes, copies = 64 if is_mfma else 32, 2 if chip == "gfx1100" else 1
    count = size * depth * copies // lanes
    a, b = small(factor, 2, depth, size)
    c = small(result, size, size)
    registers = [np.tile(by_lane(x, 1, count), (copies, 1)) for x in (a, b)]
    registers.append(by_lane(c, outer, inner))
    shape = f"{size}x{size}x{depth}"
    if count == 1:
        instruction = f"""%a = vector.extract %v0[0] : {factor} from {{0}}
            %y = vector.extract %v1[0] : {factor} from {{1}}
            %r = amdgpu.mfma {shape} %a * %y + %v2 blgp = none : {factor}, {factor}, {{2}}"""
    else:
        name, suffix = ("mfma", "blgp = none") if is_mfma else ("wmma", "")
        instruction = f"%r = amdgpu.{name} {shape} %v0 * %v1 + %v2 {suffix} : {{0}}, {{1}}, {{2}}"
    source = on_registers(instruction, (count, factor), (count, factor), (outer * inner, result))
    launch(source, chip, *registers, threads=lanes)
    expected = a.astype(float).T @ b.astype(float) + c
    np.testing.assert_array_equal(registers[2], by_lane(expected, outer, inner))


@pytest.mark.parametrize(
    ("cbsz", "abid", "blgp", "a_blocks", "b_blocks"),
    [
        (1, 1, "none", [1, 1, 3, 3], [0, 1, 2, 3]),
        (2, 2, "bcast_second_32", [2] * 4, [2, 3, 2, 3]),
        (0, 0, "rotate_16_right", [0, 1, 2, 3], [1, 2, 3, 0]),
        (0, 0, "bcast_third_16", [0, 1, 2, 3], [2] * 4),
    ],
)
def test_mfma_broadcasts(cbsz, abid, blgp, a_blocks, b_blocks):
    a, b = small("f16", 2, 4, 16, 4)
    c = np.zeros((64, 16), "f4")
    modifiers = f"{{{{blocks = 4 : i32, abid = {abid} : i32, cbsz = {cbsz} : i32}}}} blgp = {blgp}"
    instruction = f"%r = amdgpu.mfma 16x16x4 %v0 * %v1 + %v2 {modifiers} : {{0}}, {{1}}, {{2}}"
    source = on_registers(instruction, (4, "f16"), (4, "f16"), (16, "f32"))
    launch(source, "gfx942", a.reshape(64, 4), b.reshape(64, 4), c, threads=64)
    expected = (a[a_blocks] @ b[b_blocks].mT).reshape(64, 16)
    np.testing.assert_array_equal(c, by_lane(expected, 4, 4))


@pytest.mark.parametrize("is_scaled", [True, False])
@pytest.mark.parametrize(
    ("size", "left", "right"),
    [(16, "f8E4M3FN", "f8E5M2"), (32, "f4E2M1FN", "f8E4M3FN"), (16, "f6E2M3FN", "f4E2M1FN")],
)
def test_scaled_mfma(size, left, right, is_scaled):
    depth, count, random = 2048 // size, size * size // 64, np.random.default_rng(0)
    factors = random.integers(-3, 4, (2, depth, size))
    exponents = random.integers(-2, 3, (2, depth // 32, size)) * is_scaled
    registers = []
    for matrix, name in zip(factors, (left, right), strict=True):
        values = by_lane(matrix, *((2, 16) if "f8" in name else (1, 32)))
        registers.append(values.astype("f4"))
    scales = np.ones((64, 4), "f4")
    scales[:, 1], scales[:, 3] = 2.0 ** exponents.reshape(2, 64)
    a, b, s = f"vector<32x{left}>", f"vector<32x{right}>", "vector<4xf8E8M0FNU>"
    shape = f"{size}x{size}x{depth}"
    product = (
        f"scaled_mfma {shape} (%s[1] * %x) * (%s[3] * %y) + %v3 : {s}, {a}, {s}, {b}, {{3}}"
        if is_scaled
        else f"mfma {shape} %x * %y + %v3 blgp = none : {a}, {b}, {{3}}"
    )
    source = on_registers(
        f"""%x = arith.truncf %v0 : {{0}} to {a} %y = arith.truncf %v1 : {{1}} to {b}
        %s = arith.truncf %v2 : {{2}} to {s} %r = amdgpu.{product}""",
        *((extent, "f32") for extent in (32, 32, 4, count)),
    )
    c = np.ones((64, count), "f4")
    launch(source, "gfx950", *registers, scales, c, threads=64)
    x, y = factors * 2.0 ** exponents.repeat(32, axis=1)
    np.testing.assert_array_equal(c, by_lane(x.T @ y + 1, count // 4, 4))


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_wgmma_with_a_in_registers(device):
    tile, sums = f"memref<16x8xf16, {WORKGROUP}>", "!llvm.struct<(f32, f32, f32, f32)>"
    each = range(4)
    assembly = (
        "{ .reg .pred p; setp.ne.b32 p, $13, 0; "
        "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "
        "{$0, $1, $2, $3}, {$8, $9, $10, $11}, $12, p, -1, 1, 0; }"
    )
    source = kernel_source(
        "(%a: memref<128x4xi32>, %m: memref<16x8xf16>, %c: memref<128x4xf32>)",
        f"""%tile = memref.alloc() {{alignment = 128}} : {tile}
        %row = affine.apply affine_map<(t) -> (t floordiv 8)>(%t)
        %column = affine.apply affine_map<(t) -> (t mod 8)>(%t)
        %v = memref.load %m[%row, %column] : memref<16x8xf16>
        memref.store %v, %tile[%row, %column] : {tile}
        nvvm.fence.proxy {{kind = #nvvm.proxy_kind<async>}}
        gpu.barrier
        %base = memref.extract_aligned_pointer_as_index %tile : {tile} -> index
        %fields = affine.apply affine_map<(p) -> ((p mod 262144) floordiv 16 + 8 * 65536)>(%base)
        %descriptor = arith.index_cast %fields : index to i64
        %c2 = arith.constant 2 : index %c3 = arith.constant 3 : index %one = arith.constant 1 : i32
        {" ".join(f"%a{n} = memref.load %a[%t, %c{n}] : memref<128x4xi32>" for n in each)}
        {" ".join(f"%s{n} = memref.load %c[%t, %c{n}] : memref<128x4xf32>" for n in each)}
        nvvm.wgmma.fence.aligned
        %r = llvm.inline_asm has_side_effects "{assembly}", "=f,=f,=f,=f,0,1,2,3,r,r,r,r,l,r"
            %s0, %s1, %s2, %s3, %a0, %a1, %a2, %a3, %descriptor, %one
            : (f32, f32, f32, f32, i32, i32, i32, i32, i64, i32) -> {sums}
        nvvm.wgmma.commit.group.sync.aligned
        nvvm.wgmma.wait.group.sync.aligned 0
        {" ".join(f"%r{n} = llvm.extractvalue %r[{n}] : {sums}" for n in each)}
        {" ".join(f"memref.store %r{n}, %c[%t, %c{n}] : memref<128x4xf32>" for n in each)}""",
    )
    a, b, c = small("f16", 64, 16), small("f16", 8, 16), np.ones((128, 4), "f4")

    def fragments(matrix):
        split = matrix.reshape(4, 2, 8, -1, 4, 2)
        return np.ascontiguousarray(split.transpose(0, 2, 4, 3, 1, 5)).reshape(128, -1)

    halves = np.vstack(np.hsplit(b, 2))
    launch(source, "sm_90a", fragments(a).view("i4"), halves, c, threads=128, device=device)
    np.testing.assert_array_equal(c, fragments(1 - a @ b.T))


@pytest.mark.parametrize(("size", "slot"), [(1, 4), (2, 4), (12, 16), (16, 16)])
def test_each_lane_gathers_into_a_slot_of_whole_words(size, slot):
    tile, unit = f"memref<{64 * slot}xi8, {WORKGROUP}>", f"vector<{size}xi8>"
    source = kernel_source(
        "(%in: memref<64x16xi8>, %out: memref<64x16xi8>)",
        f"""%tile = memref.alloc() : {tile}
        amdgpu.gather_to_lds %in[%t, %c0], %tile[%c0] : {unit}, memref<64x16xi8>, {tile}
        gpu.barrier
        %at = affine.apply affine_map<(t) -> (t * {slot})>(%t)
        %v = vector.load %tile[%at] : {tile}, {unit}
        vector.store %v, %out[%t, %c0] : memref<64x16xi8>, {unit}""",
    )
    given, out = small("i8", 64, 16), np.zeros((64, 16), "i1")
    assert not check_launch(source, "gfx950", given, out, threads=64)
    np.testing.assert_array_equal(out[:, :size], given[:, :size])


def lead(pitch):
    return f"{{leadDimension = {pitch} : index}}"


def wmma_source(m, n, result, transpose):
    b_shape = f"{n}x16" if transpose else f"16x{n}"
    a, b, c = f"memref<{m}x16xf16>", f"memref<{b_shape}xf16>", f"memref<{m}x{n}x{result}>"
    fa, fb = f'!gpu.mma_matrix<{m}x16xf16, "AOp">', f'!gpu.mma_matrix<16x{n}xf16, "BOp">'
    fc = f'!gpu.mma_matrix<{m}x{n}x{result}, "COp">'
    b_attributes = (
        "leadDimension = 16 : index, transpose" if transpose else f"leadDimension = {n} : index"
    )
    return kernel_source(
        f"(%a: {a}, %m: {b}, %c: {c})",
        f"""%x = gpu.subgroup_mma_load_matrix %a[%c0, %c0] {lead(16)} : {a} -> {fa}
        %y = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {{{b_attributes}}} : {b} -> {fb}
        %z = gpu.subgroup_mma_load_matrix %c[%c0, %c0] {lead(n)} : {c} -> {fc}
        %r = gpu.subgroup_mma_compute %x, %y, %z {"{b_transpose}" * transpose} : {fa}, {fb} -> {fc}
        gpu.subgroup_mma_store_matrix %r, %c[%c0, %c0] {lead(n)} : {fc}, {c}""",
    )


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("m", "n", "result"), [(16, 16, "f16"), (32, 8, "f32"), (8, 32, "f32")])
def test_wmma(m, n, result, transpose):
    a, b, c = small("f16", m, 16), small("f16", 16, n), small(result, m, n)
    expected = a @ b + c
    source = wmma_source(m, n, result, transpose)
    assert not check_launch(source, "sm_80", a, b.T.copy() if transpose else b, c)
    np.testing.assert_array_equal(c, expected)


def test_a_matrix_instruction_needs_the_whole_subgroup():
    arrays = [small("f16", 16, 16) for _ in range(3)]
    source = wmma_source(16, 16, "f16", False)
    assert check_launch(source, "sm_80", *arrays, threads=20) == {"divergent-barrier"}


def assert_gpu_agrees(source, arrays):
    simulated, real = ([array.copy() for array in arrays] for _ in range(2))
    launch(source, "sm_90", *simulated)
    launch(source, "sm_90", *real, device="cuda")
    assert not np.array_equal(real[-1], arrays[-1])
    np.testing.assert_array_equal(simulated[-1], real[-1])


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("shape", "factor", "result", "a", "b", "c"),
    [
        ("16, 8, 16", "f16", "f16", (4, 2), (2, 2), (2, 2)),
        ("16, 8, 8", "f16", "f32", (2, 2), (1, 2), (2, 2)),
        ("16, 8, 16", "bf16", "f32", (4, 2), (2, 2), (2, 2)),
        ("16, 8, 8", "f32", "f32", (4, 1), (2, 1), (2, 2)),
        ("16, 8, 32", "i8", "i32", (4, 4), (2, 4), (2, 2)),
        ("8, 8, 4", "f64", "f64", (1, 1), (1, 1), (1, 2)),
    ],
)
def test_mma_sync_agrees_with_the_gpu(shape, factor, result, a, b, c):
    attributes = f"mmaShape = [{shape}]" + (", tf32Enabled" if factor == "f32" else "")
    operands = [(a, factor), (b, factor), (c, result)]
    source = on_registers(
        "%r = nvgpu.mma.sync(%v0, %v1, %v2) {{" + attributes + "}} : ({0}, {1}, {2}) -> {2}",
        *((f"{rows}x{columns}", element) for (rows, columns), element in operands),
    )
    assert_gpu_agrees(source, [small(element, 32, *extents) for extents, element in operands])


def ldmatrix_source(count, transpose):
    tile = f"memref<32x8xf16, {WORKGROUP}>"
    return on_registers(
        f"""%tile = memref.alloc() {{{{alignment = 16}}}} : {tile}
        vector.store %v0, %tile[%t, %c0] : {tile}, {{0}}
        gpu.barrier
        %r = nvgpu.ldmatrix %tile[%t, %c0]
            {{{{numTiles = {count} : i32, transpose = {str(transpose).lower()}}}}}
            : {tile} -> {{1}}""",
        (8, "f16"),
        (f"{count}x2", "f16"),
    )


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_ldmatrix(count, transpose, device):
    rows, loaded = np.arange(256, dtype="f2").reshape(32, 8), np.zeros((32, count, 2), "f2")
    launch(ldmatrix_source(count, transpose), "sm_90", rows, loaded, device=device)
    matrices = rows.reshape(4, 8, 8)[:count]
    expected = (matrices.mT if transpose else matrices).reshape(count, 32, 2).swapaxes(0, 1)
    np.testing.assert_array_equal(loaded, expected)


@pytest.mark.parametrize("device", ["sim", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("layout", ["row", "col"])
def test_stmatrix(layout, device):
    tile = f"memref<32x8xf16, {WORKGROUP}>"
    source = kernel_source(
        "(%in: memref<32xi32>, %out: memref<8x8xf16>)",
        f"""%tile = memref.alloc() {{alignment = 16}} : {tile}
        %pair = memref.load %in[%t] : memref<32xi32>
        %base = memref.extract_aligned_pointer_as_index %tile : {tile} -> index
        %address = affine.apply affine_map<(base, t) -> (base + 16 * t)>(%base, %t)
        %bits = arith.index_cast %address : index to i32
        %pointer = llvm.inttoptr %bits : i32 to !llvm.ptr<3>
        nvvm.stmatrix %pointer, %pair {{layout = #nvvm.mma_layout<{layout}>,
            shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>,
            eltType = #nvvm.ld_st_matrix_elt_type<b16>}} : !llvm.ptr<3>, i32
        gpu.barrier
        %row = affine.apply affine_map<(t) -> (t mod 8)>(%t)
        %line = vector.load %tile[%row, %c0] : {tile}, vector<8xf16>
        vector.store %line, %out[%row, %c0] : memref<8x8xf16>, vector<8xf16>""",
    )
    matrix, stored = np.arange(64, dtype="f2").reshape(8, 8), np.zeros((8, 8), "f2")
    launch(source, "sm_90", matrix.ravel().view("i4"), stored, device=device)
    np.testing.assert_array_equal(stored, matrix if layout == "row" else matrix.T)


@pytest.mark.parametrize("fat_pointer", [False, True])
def test_amd_buffers_ignore_what_is_out_of_bounds(fat_pointer):
    fat = "memref<?xf32, #amdgpu.address_space<fat_raw_buffer>>"
    raw = """%j = arith.index_cast %t : index to i32
        %v = amdgpu.raw_buffer_load {boundsCheck = true} %in[%j] : memref<?xf32>, i32 -> f32
        amdgpu.raw_buffer_atomic_fadd {boundsCheck = true} %v -> %in[%j]
            : f32 -> memref<?xf32>, i32"""
    cast = f"""%buffer = amdgpu.fat_raw_buffer_cast %in : memref<?xf32> to {fat}
        %v = memref.load %buffer[%t] : {fat}
        %w = arith.addf %v, %v : f32
        memref.store %w, %buffer[%t] : {fat}"""
    source = kernel_source(
        "(%in: memref<?xf32>, %out: memref<32xf32>)",
        f"{cast if fat_pointer else raw} memref.store %v, %out[%t] : memref<32xf32>",
    )
    values, out = np.arange(1, 21, dtype="f4"), np.ones(32, "f4")
    assert not check_launch(source, "gfx942", values, out)
    np.testing.assert_array_equal(out, np.pad(np.arange(1, 21), (0, 12)))
    np.testing.assert_array_equal(values, 2 * out[:20])


def test_amd_loads_straight_into_workgroup_memory():
    tile = f"memref<64xf32, {WORKGROUP}>"
    source = kernel_source(
        "(%in: memref<64xf32>, %out: memref<64xf32>)",
        f"""%tile = memref.alloc() : {tile}
        %from = arith.xori %t, %c1 : index
        amdgpu.gather_to_lds %in[%from], %tile[%c0] : f32, memref<64xf32>, {tile}
        gpu.barrier
        %v = memref.load %tile[%t] : {tile}
        memref.store %v, %out[%t] : memref<64xf32>""",
    )
    out = np.zeros(64, "f4")
    assert not check_launch(source, "gfx942", np.arange(64, dtype="f4"), out, threads=64)
    np.testing.assert_array_equal(out, np.arange(64) ^ 1)
