"""What only the assembly shows: the simulator runs the IR from before code generation."""

import re

import pytest
from ops_harness import kernel_source

import lowerdeck

CHIPS = ["sm_70", "sm_80", "sm_90a", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"]
FUSED = re.compile(r"\bfma\.|\b[vs]_(pk_|dual_)?(fma|mad|mac)\w*_(f16|f32|f64)")


def assembly(chip, body, **parameters):
    return lowerdeck.compile(kernel_source(body, parameters), chip, opt_level=0).assembly


def computing(chip, ops, *types):
    """The assembly of a kernel that stores `%r`, which `ops` make from `%a` and `%b` of type T."""
    regions = [
        f"""scf.execute_region {{
          %a = memref.load %x{n}[%t] : !x{n}
          %b = memref.load %x{n}[%c0] : !x{n}
          {ops.replace("T", type_)}
          memref.store %r, %x{n}[%t] : !x{n}
          scf.yield
        }}"""
        for n, type_ in enumerate(types)
    ]
    parameters = {f"x{n}": f"memref<64x{type_}>" for n, type_ in enumerate(types)}
    return assembly(chip, "\n".join(regions), **parameters)


@pytest.mark.parametrize("chip", CHIPS)
def test_multiply_and_add_fuse_only_where_both_allow_it(chip):
    ops = "%p = arith.mulf %a, %b {} : T\n%r = arith.addf %p, %b {} : T"
    contract = "fastmath<contract>"
    types = ["f16", "f32", "f64", "vector<3xf16>", "vector<8xf16>", "vector<2x4xf32>"]
    for flags in [("", ""), (contract, ""), ("", contract)]:
        assert not FUSED.search(computing(chip, ops.format(*flags), *types))
    assert FUSED.search(computing(chip, ops.format(contract, contract), "f32"))


@pytest.mark.parametrize("chip", ["sm_90", "gfx942", "gfx950", "gfx1201"])
def test_a_product_of_bf16_is_not_fused(chip):
    ops = "%p = arith.mulf %a, %b : T\n%r = arith.addf %p, %b : T"
    assert not FUSED.search(computing(chip, ops, "bf16", "vector<2xbf16>", "vector<3xbf16>"))


def test_an_f32_fma_is_rounded_before_it_is_truncated():
    ops = """%w = arith.extf %a : T to f32
        %f = math.fma %w, %w, %w : f32
        %r = arith.truncf %f : f32 to T"""
    code = computing("gfx1100", ops, "f16")
    assert "v_cvt_f16_f32" in code
    assert "mixlo" not in code


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("type_", ["f16", "f32", "f64", "vector<2xbf16>"])
def test_maximumf_looks_for_nan(chip, type_):
    keeps_nan = r"max\.NaN|setp\.nan|_cmp_[ou]_f|_maximum"
    assert re.search(keeps_nan, computing(chip, "%r = arith.maximumf %a, %b : T", type_))


@pytest.mark.parametrize(
    ("chip", "ops", "type_", "instruction"),
    [
        ("sm_90", "arith.maximumf %a, %b : T", "vector<2xf16>", "max.NaN.f16x2"),
        ("sm_90", "arith.addf %a, %b : T", "vector<2xbf16>", "add.rn.bf16x2"),
        ("sm_90", "math.fma %a, %b, %b : T", "vector<2xf16>", "fma.rn.f16x2"),
        ("sm_90", "arith.divf %a, %b : T", "f32", "div.rn.f32"),
        ("sm_90", "math.sqrt %a : T", "f32", "sqrt.rn.f32"),
        ("sm_90", "arith.addf %a, %b : T", "vector<2xf8E4M3FN>", "cvt.rn.satfinite.e4m3x2.f32"),
        ("sm_90", "gpu.subgroup_reduce add %a : (T) -> T", "i32", "redux.sync.add"),
        ("gfx942", "arith.mulf %a, %b : T", "vector<2xf16>", "v_pk_mul_f16"),
        ("gfx942", "arith.divf %a, %b : T", "f32", "v_div_fixup_f32"),
        ("gfx942", "arith.addf %a, %b : T", "vector<2xf8E4M3FNUZ>", "v_cvt_pk_fp8_f32"),
    ],
)
def test_the_chip_s_own_instruction_is_used(chip, ops, type_, instruction):
    assert instruction in computing(chip, f"%r = {ops}", type_)


@pytest.mark.parametrize(
    ("chip", "instruction"), [("sm_80", "cvt.rn.bf16x2.f32"), ("gfx950", "v_cvt_pk_bf16_f32")]
)
def test_bf16_conversions_and_wide_accesses_survive(chip, instruction):
    body = """%v = vector.load %x[%t] {alignment = 16} : !x, vector<4xf32>
        %h = arith.truncf %v : vector<4xf32> to vector<4xbf16>
        vector.store %h, %out[%t] {alignment = 8} : !out, vector<4xbf16>"""
    code = assembly(chip, body, x="memref<64xf32>", out="memref<64xbf16>")
    assert instruction in code
    assert re.search(r"ld\.global\.v(4\.b32|2\.b64)|global_load_dwordx4", code)


def test_subnormal_numbers_are_kept():
    ops = "%r = arith.addf %a, %b : T"
    assert ".ftz" not in computing("sm_90", ops, "f32")
    assert ".amdhsa_float_denorm_mode_32 3" in computing("gfx942", ops, "f32")


def test_an_amd_kernel_takes_the_largest_block():
    known = kernel_source("", {}, attributes="known_block_size = array<i32: 32, 32, 1>")
    for code in (assembly("gfx942", ""), lowerdeck.compile(known, "gfx942").assembly):
        assert re.search(r"\.max_flat_workgroup_size: +1024", code)


def test_a_histogram_is_relaxed_and_a_lock_is_not(repository):
    def atomics(path):
        code = lowerdeck.compile(repository / path, "sm_90", opt_level=0).assembly
        return set(re.findall(r"\b(?:atom|red)\.(\w+\.\w+)\.", code))

    assert atomics("benchmarks/kernels/histogram_i32.mlir") == {"relaxed.cta", "relaxed.gpu"}
    assert atomics("test/cases/spin-lock-partial-sums.mlir") == {"acq_rel.gpu", "release.gpu"}


def test_a_64_bit_integer_is_accessed_whole():
    code = computing("sm_90", "%r = arith.addi %a, %b : T", "i64")
    assert set(re.findall(r"(?:ld|st)\.global\.(\w+)", code)) == {"b64"}


def test_only_the_narrow_store_of_a_float_goes_through_a_copy():
    of_float = """%f = arith.sitofp %a : T to f16
        %bits = arith.bitcast %f : f16 to i16
        %r = arith.trunci %bits : i16 to T"""
    assert re.search(
        r"mov\.b16 (\S+), .* st\.global\.b8\s+\S+ \1;", computing("sm_90", of_float, "i8")
    )
    assert "_bits" not in computing("sm_90", "%r = arith.addi %a, %b : T", "i8")


@pytest.mark.parametrize("length", [4, 13])
def test_an_aligned_read_under_a_constant_mask_keeps_its_padding(length):
    source = f"""gpu.module @kernels {{
      gpu.func @k(%x: memref<16xf32> {{llvm.align = 64}}, %y: memref<16xf32>) kernel {{
        %c0 = arith.constant 0 : index
        %pad = arith.constant 7.0 : f32
        %mask = vector.constant_mask [3] : vector<{length}xi1>
        %v = vector.transfer_read %x[%c0], %pad, %mask : memref<16xf32>, vector<{length}xf32>
        vector.store %v, %y[%c0] : memref<16xf32>, vector<{length}xf32>
        gpu.return
      }}
    }}"""
    bits_of_seven = 0x40E00000
    assert str(bits_of_seven) in lowerdeck.compile(source, "sm_90", opt_level=1).assembly


def test_an_instruction_that_crashes_llvm_is_traced_to_its_line():
    body = """%a = arith.index_cast %t : index to i32
        %b = llvm.call_intrinsic "llvm.amdgcn.permlane64"(%a) : (i32) -> i32
        %c = rocdl.readfirstlane %b : i32
        memref.store %c, %x[] : !x"""
    with pytest.raises(lowerdeck.CompileError, match=r":9:\d+: .* for 'llvm.amdgcn.permlane64'"):
        lowerdeck.compile(kernel_source(body, {"x": "memref<i32>"}), "gfx942", isolate=True)
