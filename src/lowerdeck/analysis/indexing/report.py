"""Names the op at which an address lost its alignment, and what would restore it."""

from __future__ import annotations

from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.aliases import VIEWS
from lowerdeck.analysis.indexing.accesses import Access
from lowerdeck.analysis.indexing.integers import RULES
from lowerdeck.analysis.indexing.shortfalls import Shortfall, shortfalls
from lowerdeck.analysis.kernel_spec import SIGNATURE
from lowerdeck.errors import SourceLocation


@dataclass(frozen=True)
class AlignmentLoss:
    op: str
    """The name of the op that lost it, or `argument` if it was never known."""
    location: SourceLocation | None
    remedy: str


def alignment_losses(access: Access, wanted: int) -> tuple[AlignmentLoss, ...]:
    """Every reason that the address of `access` may not be a multiple of `wanted`."""
    losses = [_explain(access, found, wanted) for found in shortfalls(access.address, wanted)]
    if excess := access.address.constant % wanted:
        remedy = f"the address is {excess} bytes past a multiple of {wanted}: move the access"
        losses.append(_loss(_culprit(access, wanted), remedy))
    return tuple(dict.fromkeys(losses))


def _explain(access: Access, shortfall: Shortfall, wanted: int) -> AlignmentLoss:
    atom, multiple = shortfall.atom, shortfall.multiple
    position, axis = atom.subject
    if atom.kind in ("base", "size", "stride", "offset", "value"):
        name = _argument_name(access.analysis.kernel, position)
        remedy = {
            "base": f"state that {name} is aligned: memref.assume_alignment {name}, {multiple}",
            "size": f"make dimension {axis} of {name} a static multiple of {multiple}",
            "stride": f"make stride {axis} of {name} a static multiple of {multiple}",
            "offset": f"make the offset of {name} a static multiple of {multiple}",
            "value": f"compute {name} as a multiple of {multiple}",
        }[atom.kind]
        return AlignmentLoss("argument", ir.source_location(atom.origin), remedy)
    if atom.kind == "opaque" and (op := ir.defining_op(atom.origin)) is not None:
        if ir.is_memref(atom.origin.type):
            return _loss(op, f"apply memref.assume_alignment with {wanted} to its result")
        return _loss(op, f"compute its result as a multiple of {multiple}")
    step = wanted // (multiple // atom.divisor)
    remedy = (
        f"the address moves in steps of {step} bytes: make rows and steps multiples of {wanted}"
    )
    return _loss(_culprit(access, wanted), remedy)


def _culprit(access: Access, wanted: int) -> ir.Operation:
    """The earliest view that moves by a misaligned amount, else the op that makes the index."""
    analysis, culprit, memref = access.analysis, None, access.memref
    while (op := ir.defining_op(memref)) is not None and op.name in VIEWS:
        source = op.operands[0]
        if op.name == "memref.assume_alignment" or not isinstance(source.type, ir.MemRefType):
            break
        if (analysis.layout(memref).start - analysis.layout(source).start).divisor % wanted:
            culprit = op
        memref = source
    if culprit is None and access.indices:
        column = analysis.form(access.indices[-1]) * access.element_bytes
        maker = ir.defining_op(access.indices[-1])
        if column.divisor % wanted and maker is not None and maker.name in RULES:
            culprit = maker
    return access.op if culprit is None else culprit


def _loss(op: ir.Operation, remedy: str) -> AlignmentLoss:
    return AlignmentLoss(op.name, ir.source_location(op), remedy)


def _argument_name(kernel: ir.Operation, position: int) -> str:
    described = ir.attribute(kernel, SIGNATURE, {}).get("parameters", ())
    return f"%{described[position]['name']}" if position < len(described) else f"%arg{position}"
