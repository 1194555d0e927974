"""The scalar ops that decide branches, so that two tests of one thing agree."""

from __future__ import annotations

import operator
from collections.abc import Callable

from lowerdeck import ir
from lowerdeck.analysis.ownership.conditions import ALWAYS, NEVER, Condition, any_of
from lowerdeck.analysis.ownership.model import Abstract, Address, Counter, Owner, Reference
from lowerdeck.analysis.ownership.state import State
from lowerdeck.ir import build

_CONNECTIVES: dict[str, Callable[[Condition, Condition], Condition]] = {
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": lambda lhs, rhs: lhs.choose(~rhs, rhs),
}


def evaluate_scalar(state: State, op: ir.Operation, operands: list[Abstract]) -> Abstract | None:
    """The result of `op`, if it is one that the analysis follows."""
    match op.name, operands:
        case "arith.constant" | "index.constant", _:
            return _constant(op)
        case "sparse_tensor.has_runtime_library", _:
            return state.has_runtime_library
        case "memref.extract_aligned_pointer_as_index", [Reference() as reference]:
            return Address(reference)
        case "arith.select", [Condition() as condition, then, otherwise]:
            state.decide(condition, op, "this picks its first value")
            state.decide(~condition, op, "this picks its second value")
            return state.choose(condition, then, otherwise)
        case "arith.cmpi", [lhs, rhs] if isinstance(op.result.type, ir.IntegerType):
            return _compare(state, build.predicate(op), lhs, rhs)
        case name, [Condition() as lhs, Condition() as rhs] if name in _CONNECTIVES:
            return _CONNECTIVES[name](lhs, rhs)
    return None


def _constant(op: ir.Operation) -> Abstract | None:
    type_ = op.result.type
    if not isinstance(type_, ir.IntegerType | ir.IndexType):
        return None
    number = int(ir.attribute(op, "value"))
    return number if ir.bit_width(type_) > 1 else ALWAYS if number else NEVER


def _compare(state: State, predicate: str, lhs: Abstract, rhs: Abstract) -> Condition | None:
    if isinstance(lhs, Counter) and rhs == lhs.start and predicate in ("eq", "ne", "sgt"):
        lhs.is_tested = True
        return ~lhs.repeats if predicate == "eq" else lhs.repeats
    if isinstance(lhs, Condition) and isinstance(rhs, Condition):
        equal = lhs.choose(rhs, ~rhs)
    elif isinstance(lhs, Address) and isinstance(rhs, Address):
        equal = same_buffer(state, lhs.of, rhs.of)
    elif isinstance(lhs, Address) or isinstance(rhs, Address):
        return None
    else:
        return state.logic.compare(predicate[-2:], lhs, rhs, is_unsigned=predicate[0] == "u")
    return {"eq": equal, "ne": ~equal}.get(predicate)


def same_buffer(state: State, lhs: Reference, rhs: Reference) -> Condition:
    shared = any_of(paths & rhs.targets.get(key, NEVER) for key, paths in lhs.targets.items())
    return shared | (_foreign(lhs) & _foreign(rhs) & state.logic.unknown())


def _foreign(reference: Reference) -> Condition:
    """Buffers from elsewhere may be one another."""
    targets = reference.targets.items()
    return any_of(paths for key, paths in targets if key.owner is not Owner.FUNCTION)
