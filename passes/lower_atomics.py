"""Lowers memref's atomics to LLVM's, with the ordering and scope that each needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.analysis.atomic_ordering import (
    ATOMICS,
    AtomicOrderings,
    Ordering,
    is_thread_private,
    kind_of,
    memref_of,
)
from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.ir import build, llvm
from lowerdeck.ir.inlining import copy_body
from lowerdeck.passes.base import TargetPass
from lowerdeck.passes.legalization.elementwise import from_bits, resize, to_bits
from lowerdeck.passes.legalization.pointers import element_pointer
from lowerdeck.passes.legalization.rules import Replacement, apply_rules, device_code
from lowerdeck.passes.legalization.small_floats import is_small_float
from lowerdeck.passes.legalization.vendors import vendor_of
from lowerdeck.passes.lower_math import LowerMath
from lowerdeck.passes.lower_small_floats import LowerSmallFloats

# The cases of the LLVM dialect's `AtomicBinOp` and `AtomicOrdering`.
_INSTRUCTIONS = {
    "assign": 0, "addi": 1, "andi": 3, "ori": 5, "xori": 6, "maxs": 7, "mins": 8, "maxu": 9,
    "minu": 10, "addf": 11, "maxnumf": 13, "minnumf": 14, "maximumf": 19, "minimumf": 20,
}  # fmt: skip
_RELAXED = Ordering(acquires=False, releases=False)
_ORDERINGS = {
    _RELAXED: 2,
    Ordering(acquires=True, releases=False): 4,
    Ordering(acquires=False, releases=True): 5,
    Ordering(acquires=True, releases=True): 6,
}

_ARITHMETIC = {"maxs": "maxsi", "mins": "minsi", "maxu": "maxui", "minu": "minui"}


class LowerAtomics(TargetPass):
    """Lowers atomics at workgroup or device scope, relaxed unless ordering can be observed.

    An atomic acquires or releases only if the kernel could hand data from one thread to another
    through it, as a lock or a ticket does. `llvm.noalias` on arguments rules out more such cases.
    Kinds that have no instruction, and `memref.generic_atomic_rmw`, loop on compare-and-swap.
    """

    name = "lower-atomics"

    def run(self, module: ir.Operation) -> None:
        for code in device_code(module):
            atomics = ir.find(code, *ATOMICS)
            for function in dict.fromkeys(ir.ancestor(op, *ir.FUNCTIONS) for op in atomics):
                analysis = AtomicOrderings(function)
                # The hash of an op changes with its operands, and that of a value does not.
                orderings = {op.result: analysis.of(op) for op in ir.find(function, *ATOMICS)}
                apply_rules(function, dict.fromkeys(ATOMICS, partial(self._lower, orderings)))
            if atomics:  # What they compute is ordinary arithmetic only now.
                LowerSmallFloats(self.chip).run(code)
                LowerMath(self.chip).run(code)

    def _lower(self, orderings: dict[ir.Value, Ordering], op: ir.Operation) -> Replacement:
        memref, type_, kind = memref_of(op), op.result.type, kind_of(op)
        indices = list(op.operands)[2 if kind else 1 :]
        _check_type(op, type_)
        buffers = origins(memref)
        if all(map(is_thread_private, buffers)):
            old = build.load(memref, indices)
            build.store(_updated(op, old), memref, indices)
            return old

        vendor = vendor_of(self.target)
        in_workgroup = all(ir.is_workgroup_memory(buffer.type) for buffer in buffers)
        scope = vendor.workgroup_scope if in_workgroup else vendor.device_scope
        pointer = element_pointer(memref, indices, self.target)
        is_arithmetic = isinstance(type_, ir.FloatType) and kind != "assign"
        is_odd = ir.bit_width(type_) != 8 * element_bytes(type_)
        if kind not in _INSTRUCTIONS or is_odd or (is_arithmetic and is_small_float(type_)):
            return _compare_and_swap(
                pointer, type_, partial(_updated, op), orderings[op.result], scope
            )
        operand = op.operands[0] if is_arithmetic else to_bits(op.operands[0])
        old = build.value(
            "llvm.atomicrmw",
            [pointer, operand],
            operand.type,
            bin_op=_INSTRUCTIONS[kind],
            ordering=_ORDERINGS[orderings[op.result]],
            syncscope=scope,
        )
        return from_bits(old, type_)


def _check_type(op: ir.Operation, type_: ir.Type) -> None:
    is_scalar = isinstance(type_, ir.IntegerType | ir.IndexType | ir.FloatType)
    if not is_scalar or ir.bit_width(type_) > 64:
        raise ir.error(op, f"atomics work on scalars of up to 64 bits, not on {type_}")


def _updated(op: ir.Operation, old: ir.Value) -> ir.Value:
    """What `op` leaves in memory that held `old`."""
    kind, operand = kind_of(op), op.operands[0]
    if kind is None:
        return copy_body(op, [old], [old.type])[0]
    return operand if kind == "assign" else build.arith(_ARITHMETIC.get(kind, kind), old, operand)


def _compare_and_swap(
    pointer: ir.Value,
    type_: ir.Type,
    update: Callable[[ir.Value], ir.Value],
    ordering: Ordering,
    scope: str,
) -> ir.Value:
    """Compares bits, not numbers: a NaN would never equal itself."""
    size = element_bytes(type_)
    stored, flag = build.int_type(8 * size), build.int_type(1)

    def as_element(bits: ir.Value) -> ir.Value:
        return from_bits(resize(bits, ir.bit_width(type_)), type_)

    def attempt(expected: ir.Value) -> Sequence[ir.Value]:
        outcome = build.value(
            "llvm.cmpxchg",
            [pointer, expected, resize(to_bits(update(as_element(expected))), 8 * size)],
            ir.Type.parse(f"!llvm.struct<({stored}, {flag})>"),
            success_ordering=_ORDERINGS[ordering],
            failure_ordering=_ORDERINGS[_RELAXED],
            syncscope=scope,
        )
        return [
            build.arith("xori", llvm.field(outcome, [1], flag), 1),
            llvm.field(outcome, [0], stored),
        ]

    guess = build.value(
        "llvm.load",
        [pointer],
        stored,
        ordering=_ORDERINGS[_RELAXED],
        syncscope=scope,
        alignment=size,
    )
    loop = build.op("scf.while", [guess], [stored], regions=2)
    build.fill_region(loop.regions[0], [stored], attempt, "scf.condition")
    build.fill_region(loop.regions[1], [stored], lambda seen: [seen])
    return as_element(loop.result)
