"""A plugin with many kinds of miscompile. Each changes the first op that suits it."""

from dataclasses import dataclass

import lowerdeck
from lowerdeck import ir
from lowerdeck.ir import build


def swap_operands(op):
    op.operands[0], op.operands[1] = op.operands[1], op.operands[0]


def bypass(op):
    op.result.replace_all_uses_with(op.operands[0])


def become(name):
    def change(op):
        with build.before(op):
            op.result.replace_all_uses_with(build.value(name, list(op.operands), op.result.type))

    return change


def set_operand(position, number):
    def change(op):
        with build.before(op):
            op.operands[position] = build.constant(number, op.operands[position].type)

    return change


def through_a_tensor(op):
    cast = "builtin.unrealized_conversion_cast"
    with build.before(op):
        two = build.value(cast, [op.operands[0]] * 2, ir.RankedTensorType.get([2], op.result.type))
        op.operands[0] = build.value(cast, [two], op.result.type)


FAULTS = {
    "swap-subtraction": ("arith.subf", swap_operands),
    "drop-fma": ("math.fma", bypass),
    "drop-scale": ("arith.divf", bypass),
    "divide-by-zero": ("arith.divf", set_operand(1, 0.0)),
    "skip-iteration": ("scf.for", set_operand(0, 1)),
    "overrun": ("scf.for", set_operand(1, 1000)),
    "drop-barrier": ("gpu.barrier", lambda op: op.erase()),
    "drop-store": ("memref.store", lambda op: op.erase()),
    "drop-result": ("arith.divf", lambda op: ir.users(op.result)[0].erase()),
    "wrong-index": ("memref.load", set_operand(1, 0)),
    "wrong-function": ("math.exp", become("math.exp2")),
    "unlowerable": ("math.exp", through_a_tensor),
    "lowered-sum": ("llvm.fadd", become("llvm.fsub")),
    "lowered-swap": ("llvm.fdiv", swap_operands),
    "lowered-barrier": (
        "nvvm.barrier0 nvvm.barrier rocdl.barrier rocdl.s.barrier",
        lambda op: op.erase(),
    ),
}


@dataclass(frozen=True)
class Plant(lowerdeck.Pass):
    """Miscompiles every kernel."""

    name = "plant"
    fault: str = lowerdeck.option("swap-subtraction", "Which fault.")
    specialised: bool = lowerdeck.option(False, "Spare the general entries.")

    def run(self, module):
        names, change = FAULTS[self.fault]
        for kernel in ir.kernels(module):
            if self.specialised and "lowerdeck.entry" not in kernel.attributes:
                continue
            for op in ir.find(kernel, *names.split())[:1]:
                change(op)


@dataclass(frozen=True)
class Commute(lowerdeck.PatternPass):
    """Swaps the operands of float arithmetic, which is wrong for a subtraction."""

    name = "commute"

    def populate(self, patterns):
        for name in ("addf", "mulf", "subf"):
            ir.add_pattern(patterns, f"arith.{name}", commute)


def commute(op, rewriter):
    rewriter.replace_op(op, [build.value(op.name, list(op.operands)[::-1], op.result.type)])
    return True
