"""Lowers the changes of a memref's shape that MLIR's own expansion crashes on or gets wrong."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate

from lowerdeck import ir
from lowerdeck.ir import build, memrefs
from lowerdeck.passes.base import Pass
from lowerdeck.passes.legalization.rules import Replacement, Rule, apply_rules, device_code


class LowerReshapes(Pass):
    """Lowers reshapes whose sizes only their operands tell to `memref.reinterpret_cast`.

    Those are `memref.reshape`, and a `memref.expand_shape` that splits one dimension into several
    of dynamic size. A memref that is cast to unranked and back keeps its rank.
    """

    name = "lower-reshapes"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            apply_rules(code, _RULES)


def _strides(sizes: Sequence[ir.Value], innermost: ir.Value) -> list[ir.Value]:
    return list(accumulate(sizes[:0:-1], partial(build.arith, "muli"), initial=innermost))[::-1]


def _expand_shape(op: ir.Operation) -> Replacement:
    type_, (source, *dynamic) = op.result.type, op.operands
    groups = [[axis.value for axis in group] for group in op.attributes["reassociation"]]
    if all(sum(map(type_.is_dynamic_dim, group)) <= 1 for group in groups):
        return None
    sizes = [
        dynamic.pop(0) if ir.ShapedType.is_dynamic_size(size) else build.constant(size)
        for size in ir.attribute(op, "static_output_shape")
    ]
    _, offset, _, outer_strides = memrefs.metadata(source)
    strides = [
        stride
        for group, innermost in zip(groups, outer_strides, strict=True)
        for stride in _strides([sizes[axis] for axis in group], innermost)
    ]
    return memrefs.reinterpret(source, type_, offset, sizes, strides)


def _reshape(op: ir.Operation) -> Replacement:
    type_, (source, shape) = op.result.type, op.operands
    if not isinstance(type_, ir.MemRefType):
        return None
    stated = (build.load(shape, [axis]) for axis in range(type_.rank))
    sizes = [build.cast("index_cast", size, build.index_type()) for size in stated]
    strides = _strides(sizes, build.constant(1))[: type_.rank]
    return memrefs.reinterpret(memrefs.ranked(source), type_, build.constant(0), sizes, strides)


def _cast(op: ir.Operation) -> Replacement:
    type_, source = op.result.type, memrefs.ranked(op.operands[0])
    if source == op.operands[0] or not isinstance(type_, ir.MemRefType):
        return None
    if not isinstance(source.type, ir.MemRefType):
        return None
    _, offset, sizes, strides = memrefs.metadata(source)
    if len(sizes) != type_.rank:  # Undefined, but a test of `memref.rank` may keep it from running.
        sizes = strides = [build.constant(0)] * type_.rank
    return memrefs.reinterpret(source, type_, offset, sizes, strides)


_RULES: Mapping[str, Rule] = {
    "memref.expand_shape": _expand_shape,
    "memref.reshape": _reshape,
    "memref.cast": _cast,
}
