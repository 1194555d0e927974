"""Stops a code generator from merging roundings that the IR keeps apart."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.ir import build, llvm
from lowerdeck.targets import Target

# IREE configures the AMD code generator to fuse wherever it can. Outside a pixel shader this
# intrinsic is a copy: instruction selection cannot see through it, and it leaves no instruction.
# `llvm.arithmetic.fence` is meant for the job, but AMD's back end fails on it for uniform values.
_OPAQUE_COPIES = {"rocdl": "llvm.amdgcn.softwqm"}

# A division by a power of two becomes a multiply.
_PRODUCTS = ("llvm.fmul", "llvm.fdiv", "llvm.intr.vector.reduce.fmul")

# RDNA chips would round this straight to f16, if it is then truncated.
_FMA = "llvm.intr.fma"


def keep_products_rounded(kernel: ir.Operation, target: Target) -> None:
    if (opaque_copy := _OPAQUE_COPIES.get(target.dialect)) is None:
        return
    ops = ir.walk(kernel)
    truncates = any(op.name == "llvm.fptrunc" for op in ops)
    products = (*_PRODUCTS, _FMA) if truncates else _PRODUCTS
    for op in ops:
        if op.name in products and not _may_stay(op, opaque_copy):
            uses = [(use.owner.operation, use.operand_number) for use in op.result.uses]
            with ir.InsertionPoint.after(op), op.location:
                hidden = _hide(op.result, opaque_copy)
            for user, number in uses:
                user.operands[number] = hidden


def _may_stay(product: ir.Operation, opaque_copy: str) -> bool:
    users = ir.users(product.result)
    if product.name == _FMA and all(user.name == _FMA for user in users):
        return True
    if all(llvm.allows(op, "contract") for op in (product, *users)):
        return True
    return all(ir.attribute(user, "intrin") == opaque_copy for user in users)


def _hide(value: ir.Value, opaque_copy: str) -> ir.Value:
    length = value.type.shape[0] if isinstance(value.type, ir.VectorType) else None
    if length is None or length in (2, 4, 8, 16):
        return llvm.intrinsic(opaque_copy, [value], value.type)
    # Other vectors fit no register class.
    hidden = value
    for index in map(llvm.constant, range(length)):
        element = build.value("llvm.extractelement", [value, index], value.type.element_type)
        operands = [hidden, _hide(element, opaque_copy), index]
        hidden = build.value("llvm.insertelement", operands, value.type)
    return hidden
