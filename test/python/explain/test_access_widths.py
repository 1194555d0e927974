import pytest

from lowerdeck.explain import explain, to_text

KERNEL = """gpu.module @m {{
  gpu.func @k(%x: memref<?xf32{layout}> {alignment}, %y: memref<?xf32>, %go: i1) kernel {{
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %t = gpu.thread_id x
    %i = arith.muli %t, %c2 : index
    %j = arith.addi %i, {distance} : index
    %a = memref.load %x[%i] : memref<?xf32{layout}>
    {between}
    %b = memref.load %x[%j] : memref<?xf32{layout}>
    %sum = arith.addf %a, %b : f32
    memref.store %sum, %y[%t] : memref<?xf32>
    {end}
    gpu.return
  }}
}}"""
PLAIN = {
    "layout": "",
    "alignment": "{llvm.align = 16}",
    "distance": "%c1",
    "between": "",
    "end": "",
}


def first_load(opt_level=1, **changes):
    report = explain(KERNEL.format(**PLAIN | changes), "gfx942", opt_level=opt_level)
    return report.kernels[0].entries[-1].sections["accesses"].rows[0]


@pytest.mark.parametrize(
    ("changes", "width", "reason"),
    [
        ({}, 8, "the vector has 8 bytes"),
        ({"opt_level": 0}, 4, "vectorize-accesses has not combined it"),
        ({"alignment": ""}, 4, "alignment is not proved"),
        ({"distance": "%c2"}, 4, "no adjacent scalar"),
        ({"layout": ", strided<[?]>"}, 4, "may not have rows"),
        ({"between": "scf.if %go {", "end": "}"}, 4, "in another branch"),
        ({"between": "memref.store %a, %y[%i] : memref<?xf32>"}, 4, "memref.store of line 9"),
    ],
)
def test_a_narrow_access_says_why(changes, width, reason):
    row = first_load(**changes)
    assert (row.location.line, row.width) == (8, width)
    assert reason in row.reason


def test_scalars_name_the_assumption_that_would_pair_them():
    (loss,) = first_load(alignment="").losses
    assert loss.remedy.endswith("memref.assume_alignment %x, 8")
    assert first_load(alignment="{llvm.align = 8}").width == 8


def test_a_tail_is_kept_apart_from_the_fast_path(repository):
    report = explain(repository / "benchmarks/kernels/axpy_f32.mlir", "gfx942")
    rows = report.kernels[0].entries[0].sections["accesses"].rows
    assert [(row.width, row.in_tail) for row in rows] == [(16, False)] * 3 + [(4, True)] * 3
    assert "Lines 11, 12, 14: width 4 in the tail" in to_text(report)
