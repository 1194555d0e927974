"""Tells LLVM what an entry's preconditions say of its arrays."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect, trace
from lowerdeck.analysis.attributions import parameters
from lowerdeck.analysis.indexing.accesses import ATOMICS
from lowerdeck.analysis.indexing.ordering import is_plain
from lowerdeck.analysis.kernel_spec import read_entry
from lowerdeck.ir.editing import attributes_of
from lowerdeck.passes.tuning.kernel_pass import KernelPass


class AnnotateArguments(KernelPass):
    """Marks the arrays of specialised entries `llvm.align`, `llvm.noalias` and `llvm.readonly`.

    An array with the last two is loaded through the read-only path. LLVM takes `noalias` to mean
    that no other thread touches the array either, and moves its accesses across barriers. So in a
    kernel whose threads may synchronise, only arrays that are never written get it.
    """

    name = "annotate-arguments"

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        if not (conditions := read_entry(kernel).preconditions):
            return
        arguments, unit = parameters(kernel), ir.UnitAttr.get()
        stated = attributes_of(kernel).get("arg_attrs", [()] * len(arguments))
        attributes = [{item.name: item.attr for item in one} for one in stated]
        synchronises = any(op.name in ATOMICS or not is_plain(op) for op in ops)
        for condition in conditions:
            marks = attributes[condition.argument] if arguments else {}
            if (condition.quantity, condition.relation) == ("base", "multiple_of"):
                marks["llvm.align"] = condition.bound
            elif (condition.quantity, condition.bound) == ("overlaps", 0):
                if trace(arguments[condition.argument]).effect == Effect.READ:
                    marks["llvm.noalias"] = marks["llvm.readonly"] = unit
                elif not synchronises:
                    marks["llvm.noalias"] = unit
        if any(attributes):
            kernel.attributes["arg_attrs"] = ir.to_attribute(attributes)
