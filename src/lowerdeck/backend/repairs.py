"""Small rewrites around the conversion, each for a fault of it or of a code generator."""

from __future__ import annotations

from collections.abc import Mapping
from math import gcd

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.ir.editing import attributes_of
from lowerdeck.ir.traversal import OpsByName
from lowerdeck.targets import Target

_REFUSED = (
    "llvm.intr.ceil", "llvm.intr.copysign", "llvm.intr.exp2", "llvm.intr.fabs", "llvm.intr.floor",
    "llvm.intr.log10", "llvm.intr.log2", "llvm.intr.round", "llvm.intr.roundeven", "llvm.intr.sqrt",
)  # fmt: skip
_DISGUISE = "lowerdeck.attributes"

_PARAMETER_WIDTHS = (1, 8, 16, 32, 64)


def _replace(op: ir.Operation, replacement: ir.Value) -> None:
    op.result.replace_all_uses_with(replacement)
    op.erase()


def _rebuild(op: ir.Operation, name: str, attributes: Mapping[str, ir.Attribute]) -> None:
    with build.before(op):
        _replace(op, build.value(name, list(op.operands), op.result.type, **attributes))


def disguise_refused_ops(ops: OpsByName) -> None:
    """Turns some ops into calls, which the conversion leaves alone.

    It refuses intrinsics that the chips have, and points each workgroup global at its own pool.
    """
    for op in ops.named(*_REFUSED, "llvm.mlir.addressof"):
        with build.before(op):
            call = llvm.intrinsic(op.name, list(op.operands), op.result.type)
        call.owner.attributes[_DISGUISE] = ir.DictAttr.get(attributes_of(op))
        _replace(op, call)


def reveal_disguised_ops(ops: OpsByName) -> None:
    for call in ops.named("llvm.call_intrinsic"):
        if _DISGUISE in call.attributes:
            attributes = {named.name: named.attr for named in call.attributes[_DISGUISE]}
            _rebuild(call, ir.attribute(call, "intrin"), attributes)


def move_allocas_to_stack(ops: OpsByName, target: Target) -> None:
    """AMD's code generator aborts on an alloca in any space but the private one."""
    for alloca in ops.named("llvm.alloca"):
        private = ir.Type.parse(f"!llvm.ptr<{target.address_spaces.private}>")
        if (declared := alloca.result.type) != private:
            alloca.result.set_type(private)
            with ir.InsertionPoint.after(alloca), alloca.location:
                cast = build.op("llvm.addrspacecast", [alloca.result], [declared])
            alloca.result.replace_all_uses_except(cast.result, cast)


def keep_passthrus(ops: OpsByName) -> None:
    """NVIDIA's code generator loads all of an aligned vector whose mask is constant. Gather it."""
    for load in ops.named("llvm.intr.masked.load"):
        if not ir.is_kernel(ir.ancestor(load, *ir.FUNCTIONS)):
            continue
        (pointer, *rest), type_ = load.operands, load.result.type
        [count], element = type_.shape, type_.element_type
        if not isinstance(element, ir.IntegerType | ir.FloatType) or element.width % 8:
            continue
        alignment = gcd(ir.attribute(load, "alignment"), element.width // 8)
        with build.before(load):
            steps = ir.Attribute.parse(f"dense<{list(range(count))}> : vector<{count}xi32>")
            offsets = build.value("llvm.mlir.constant", [], steps.type, value=steps)
            operands = [llvm.advance(pointer, offsets, element), *rest]
            stated = ir.IntegerAttr.get(build.int_type(32), alignment)
            _replace(
                load, build.value("llvm.intr.masked.gather", operands, type_, alignment=stated)
            )


def widen_odd_parameters(kernel: ir.Operation) -> None:
    """NVIDIA's code generator would declare an `i4` as `.u4`, which is not PTX."""
    for argument in ir.body(kernel).arguments:
        if not isinstance(type_ := argument.type, ir.IntegerType):
            continue
        width = next((width for width in _PARAMETER_WIDTHS if width >= type_.width), type_.width)
        if width != type_.width:
            argument.set_type(build.int_type(width))
            with build.at_start(kernel):
                narrow = build.op("llvm.trunc", [argument], [type_])
            argument.replace_all_uses_except(narrow.result, narrow)
            llvm.update_kernel_type(kernel)


def may_stride_backwards(kernel: ir.Operation) -> bool:
    """Whether a memref that is accessed has a negative stride, or one that its type leaves open."""
    accesses = ir.find(kernel, "memref.load", "memref.store")
    types = {op.operands[1 if op.name == "memref.store" else 0].type for op in accesses}
    layouts = (type_.layout.maybe_downcast() for type_ in types)
    strided = (layout for layout in layouts if isinstance(layout, ir.StridedLayoutAttr))
    return any(stride < 0 for layout in strided for stride in layout.strides)


def allow_negative_offsets(kernel: ir.Operation) -> None:
    """The conversion marks address arithmetic `nuw`, which makes a step backwards poison."""
    for op in ir.find(kernel, "llvm.add", "llvm.mul", "llvm.getelementptr"):
        # The flags are properties, not attributes: a new op does not get them.
        _rebuild(op, op.name, attributes_of(op))
