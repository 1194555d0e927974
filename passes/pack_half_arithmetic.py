"""Does 16-bit floating-point arithmetic two elements at a time."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.ir.editing import attributes_of, replace_op
from lowerdeck.passes.tuning.kernel_pass import KernelPass, erase_unused

_PACKED = frozenset({
    "arith.addf", "arith.subf", "arith.mulf", "arith.negf", "arith.maximumf", "arith.minimumf",
    "arith.maxnumf", "arith.minnumf", "math.fma", "math.absf",
})  # fmt: skip
_MAX_DEPTH = 32


class PackHalfArithmetic(KernelPass):
    """Turns the like f16 or bf16 ops that feed a `vector.from_elements` into vector ops.

    Each element is rounded as before. bf16 is packed only for chips that have such instructions.
    """

    name = "pack-half-arithmetic"
    needs = ("vector.from_elements",)

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        packed = False
        for op in [op for op in ops if op.name == "vector.from_elements"]:
            type_, elements = op.result.type, tuple(op.operands)
            is_half = isinstance(type_.element_type, ir.F16Type | ir.BF16Type)
            is_pairs = is_half and type_.rank == 1 and len(elements) % 2 == 0
            if not (is_pairs and _like_ops(elements, op.block)):
                continue
            if isinstance(type_.element_type, ir.BF16Type) and not self.target.has("packed_bf16"):
                ir.remark(op, f"the arithmetic is not packed: {self.chip} has none for bf16 pairs")
            else:
                with build.before(op):
                    replace_op(op, [_Packer(op.block).pack(elements, _MAX_DEPTH)])
                packed = True
        if packed:
            erase_unused(kernel)


class _Packer:
    def __init__(self, block: ir.Block) -> None:
        self._block = block
        self._packed: dict[tuple[ir.Value, ...], ir.Value] = {}

    def pack(self, elements: tuple[ir.Value, ...], depth: int) -> ir.Value:
        if elements not in self._packed:
            self._packed[elements] = self._build(elements, depth)
        return self._packed[elements]

    def _build(self, elements: tuple[ir.Value, ...], depth: int) -> ir.Value:
        type_ = ir.VectorType.get([len(elements)], elements[0].type)
        if len(set(elements)) == 1:
            return build.value("vector.broadcast", elements[:1], type_)
        if (source := _extracted_from(elements)) is not None and source.type == type_:
            return source
        if depth == 0 or not (ops := _like_ops(elements, self._block)):
            return build.from_elements(elements)
        columns = zip(*(op.operands for op in ops), strict=True)
        operands = [self.pack(column, depth - 1) for column in columns]
        with ops[0].location:
            return build.value(ops[0].name, operands, type_, **attributes_of(ops[0]))


def _like_ops(elements: Sequence[ir.Value], block: ir.Block) -> list[ir.Operation]:
    """The ops that compute `elements`, if they are of one packable kind and stand in `block`."""
    ops = [op for op in map(ir.defining_op, elements) if op is not None and op.block == block]
    if len(ops) < len(elements) or ops[0].name not in _PACKED:
        return []
    kind = (ops[0].name, attributes_of(ops[0]))
    return ops if all((op.name, attributes_of(op)) == kind for op in ops[1:]) else []


def _extracted_from(elements: Sequence[ir.Value]) -> ir.Value | None:
    """The vector whose first elements these are, in order."""
    sources = set()
    for position, op in enumerate(map(ir.defining_op, elements)):
        if op is None or op.name != "vector.extract":
            return None
        sources.add(op.operands[0] if ir.attribute(op, "static_position") == [position] else None)
    return sources.pop() if len(sources) == 1 else None
