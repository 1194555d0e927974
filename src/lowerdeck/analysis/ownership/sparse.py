"""Where the sparsifier allocates less than the ops suggest."""

from __future__ import annotations

from lowerdeck import ir

_MULTIPLICATIONS = ("arith.mulf", "arith.muli")


def sparse_encoding(type_: ir.Type) -> ir.Attribute | None:
    encoding = type_.encoding if isinstance(type_, ir.RankedTensorType) else None
    return encoding if str(encoding).startswith("#sparse_tensor") else None


def is_sparse(value: ir.Value) -> bool:
    return sparse_encoding(value.type) is not None


def needs_generated_code(value: ir.Value) -> bool:
    """The runtime library has no storage for batch levels."""
    return ": batch" in str(sparse_encoding(value.type))


def is_fused_away(op: ir.Operation) -> bool:
    """Whether the sparsifier merges `op` into its only user, so that its result has no storage."""
    if op.name != "linalg.generic" or len(op.results) != 1:
        return False
    match ir.users(op.result):
        case [user] if user.name == "sparse_tensor.convert":
            return _destination_is(op, "tensor.empty")
        case [user] if user.name == "linalg.generic":
            return _destination_is(op, "arith.constant") and _samples(user)
    return False


def _samples(generic: ir.Operation) -> bool:
    """Whether it multiplies a sparse tensor with another, element by element, into a new one."""
    inputs, body = list(generic.operands)[:-1], ir.ops_in(ir.body(generic))
    return (
        len(inputs) == len(body) == 2
        and any(map(is_sparse, inputs))
        and body[0].name in _MULTIPLICATIONS
        and _destination_is(generic, "tensor.empty")
    )


def _destination_is(generic: ir.Operation, name: str) -> bool:
    producer = ir.defining_op(list(generic.operands)[-1])
    return producer is not None and producer.name == name
