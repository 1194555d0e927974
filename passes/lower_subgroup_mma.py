"""Lowers the `gpu.subgroup_mma_*` ops that the conversion cannot take."""

from __future__ import annotations

from collections import defaultdict

from lowerdeck import ir
from lowerdeck.analysis.uniformity import Uniformity
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization.block_shape import BlockShape
from lowerdeck.passes.legalization.mma.matrix import PREFIX, Matrix, check_elementwise
from lowerdeck.passes.legalization.rules import apply_rules, device_code, enum_case
from lowerdeck.passes.legalization.vendors import vendor_of

_NARROWEST_SUBGROUP = 32


class LowerSubgroupMma(TargetPass):
    """Lowers `gpu.subgroup_mma_*` on every chip, for any shape and element type.

    A kernel keeps its matrices if NVIDIA's `wmma` can do all that it asks. Otherwise each matrix
    becomes a vector in each lane. A product of 16 by 16 f16 then uses MFMA or WMMA, and any other
    uses shuffles. A kernel written for 32 lanes also runs on 64: each half of a subgroup has its
    own matrices, unless the halves are known to agree. `maxf` and `minf` keep NaN.
    """

    name = "lower-subgroup-mma"

    def run(self, module: ir.Operation) -> None:
        functions: dict[ir.Operation, list[ir.Operation]] = defaultdict(list)
        for code in device_code(module):
            for op in ir.walk(code):
                if op.name.startswith(PREFIX):
                    functions[ir.ancestor(op, *ir.FUNCTIONS)].append(op)
        for function, ops in functions.items():
            self._lower(function, ops)

    def _lower(self, function: ir.Operation, ops: list[ir.Operation]) -> None:
        # Most modules have no matrices, and should not pay for importing their lowerings.
        from lowerdeck.passes.legalization.mma import native
        from lowerdeck.passes.legalization.mma.portable import lower_to_fragments

        for op in ops:
            if op.name == f"{PREFIX}elementwise":
                check_elementwise(op)
        if all(native.is_native(op, self.target) for op in ops):
            apply_rules(function, native.RULES)
        else:
            lower_to_fragments(function, ops, self._width(function, ops), vendor_of(self.target))

    def _width(self, function: ir.Operation, ops: list[ir.Operation]) -> int:
        """How many lanes share a matrix."""
        size = self.target.subgroup_size
        counts_lanes = any(op.name.endswith("_thread_local") for op in ops)
        block = BlockShape.around(ops[0], size)
        uniformity = _WithinSubgroup(function, block)
        is_whole = counts_lanes or (
            block.has_only_full_subgroups and _agree(uniformity, function, ops)
        )
        return size if is_whole else _NARROWEST_SUBGROUP


class _WithinSubgroup(Uniformity):
    """What the lanes of one subgroup agree on, though other subgroups may differ."""

    def __init__(self, kernel: ir.Operation, block: BlockShape) -> None:
        super().__init__(kernel)
        self._size = block.subgroup_size
        self._rows_are_whole = block.known is not None and block.known[0] % self._size == 0

    def _inputs(self, value: ir.Value) -> list[ir.Value] | None:
        op = None if isinstance(value, ir.Block) else ir.defining_op(value)
        return [] if op is not None and self._numbers_subgroups(op) else super()._inputs(value)

    def _numbers_subgroups(self, op: ir.Operation) -> bool:
        if op.name == "gpu.thread_id":
            return self._rows_are_whole and enum_case(op, "dimension") != "x"
        if op.name in ("arith.divui", "arith.divsi") and self._rows_are_whole:
            dividend, divisor = ir.defining_op(op.operands[0]), ir.constant_int(op.operands[1])
            is_thread = dividend is not None and dividend.name == "gpu.thread_id"
            return is_thread and divisor is not None and divisor % self._size == 0
        return bool(op.name == "gpu.subgroup_id")


def _agree(uniformity: Uniformity, function: ir.Operation, ops: list[ir.Operation]) -> bool:
    """Whether all lanes of a subgroup are sure to run `ops`, on the same operands."""
    # Branches and selects pass matrices on, and may do so differently in each lane.
    passing = (op for op in ir.walk(function) if any(Matrix.of(v.type) for v in op.operands))
    uses = {*ops, *passing}
    operands = (value for op in uses for value in op.operands if Matrix.of(value.type) is None)
    is_converged = all(uniformity.is_converged(op.block) for op in uses)
    return is_converged and all(map(uniformity.is_uniform, operands))
