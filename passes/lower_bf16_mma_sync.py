from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.passes.base import PatternPass


class LowerBf16MmaSync(PatternPass):
    """Lowers `nvgpu.mma.sync` on bf16, the one type that the conversion leaves, to NVVM."""

    name = "lower-bf16-mma-sync"

    def populate(self, patterns: ir.PatternSet) -> None:
        ir.add_pattern(patterns, "nvgpu.mma.sync", _lower)


def _lower(op: ir.Operation, rewriter: ir.Rewriter) -> bool:
    lhs, rhs, sums = op.operands
    if not isinstance(lhs.type.element_type, ir.BF16Type):
        return False
    f32 = ir.F32Type.get()
    if sums.type.element_type != f32:
        raise ir.error(op, f"mma.sync adds bf16 products in f32, not in {sums.type.element_type}")
    groups = [_registers(lhs, build.int_type(32)), _registers(rhs, build.int_type(32))]
    groups.append(_registers(sums, f32))
    m, n, k = ir.attribute(op, "mmaShape")
    result = build.op(
        "nvvm.mma.sync",
        [register for group in groups for register in group],
        [ir.Type.parse(f"!llvm.struct<({', '.join('f32' for _ in groups[2])})>")],
        segments=[len(group) for group in groups],
        shape=ir.Attribute.parse(f"#nvvm.shape<m = {m}, n = {n}, k = {k}>"),
        layoutA=ir.Attribute.parse("#nvvm.mma_layout<row>"),
        layoutB=ir.Attribute.parse("#nvvm.mma_layout<col>"),
        multiplicandAPtxType=ir.Attribute.parse("#nvvm.mma_type<bf16>"),
        multiplicandBPtxType=ir.Attribute.parse("#nvvm.mma_type<bf16>"),
    ).result
    scalars = [llvm.field(result, [number], f32) for number in range(len(groups[2]))]
    rewriter.replace_op(op, [build.value("vector.from_elements", scalars, sums.type)])
    return True


def _registers(matrix: ir.Value, register: ir.Type) -> list[ir.Value]:
    """The 32-bit words of a two-dimensional vector, in order."""
    rows, columns = matrix.type.shape
    element = matrix.type.element_type
    row_type = ir.VectorType.get([columns], element)
    words_type = ir.VectorType.get([columns * element.width // register.width], register)
    registers = []
    for number in range(rows):
        position = ir.DenseI64ArrayAttr.get([number])
        row = build.value("vector.extract", [matrix], row_type, static_position=position)
        words = build.value("vector.bitcast", [row], words_type)
        registers += [build.extract(words, word) for word in range(words_type.shape[0])]
    return registers
