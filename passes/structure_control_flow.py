"""Brings control flow to the forms that the optimiser knows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.aliases import READS, WRITES
from lowerdeck.analysis.indexing.ordering import is_pure
from lowerdeck.analysis.nesting import Branch, Loop, Nesting, NotNestedError, Step
from lowerdeck.ir import build
from lowerdeck.ir.editing import clone_with, replace_op
from lowerdeck.ir.inlining import take_body
from lowerdeck.passes.tuning.kernel_pass import KernelPass

_REPEATABLE = READS | WRITES | {"scf.if", "scf.for", "scf.yield"}
"""Threads that ran two copies of a barrier or a shuffle would not meet."""


class StructureControlFlow(KernelPass):
    """Turns `cf` branches into `scf.if` and `scf.while`.

    So kernels with early returns, or with loops as a front end emits them, can be merged and
    unrolled. A block that two branches share is copied, unless threads meet in it. A region stays
    as it is if one of its loops is left anywhere but in its first block.
    """

    name = "structure-control-flow"
    needs = ("cf.br", "cf.cond_br", "scf.execute_region")

    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        scopes = [op for op in reversed(ops) if op.name == "scf.execute_region"]
        for owner in (*scopes, kernel):
            if _structure(owner) and owner != kernel:
                with build.before(owner):
                    replace_op(owner, take_body(owner, []))
                owner.erase()


def _structure(owner: ir.Operation) -> bool:
    """Whether the region of `owner` is left with one block."""
    region = owner.regions[0]
    entry, *others = region.blocks
    if not others:
        return True
    end = ir.terminator(entry)
    try:
        nesting = Nesting(region)
    except NotNestedError as reason:
        ir.remark(end, f"control flow stays unstructured: {reason}")
        return False
    repeated = (i for b in nesting.repeated for op in ir.ops_in(b)[:-1] for i in ir.walk(op))
    if unique := next((i for i in repeated if i.name not in _REPEATABLE and not is_pure(i)), None):
        ir.remark(unique, f"control flow stays unstructured: this {unique.name} would be copied")
        return False
    with build.before(end):
        copier = _Copier(entry, [result.type for result in owner.results])
        results = copier.sequence(nesting.steps, list(entry.arguments))
        build.op("gpu.return" if ir.is_kernel(owner) else "scf.yield", results)
        # The bindings erase blocks only with the op that holds them.
        discarded = build.op("scf.execute_region", regions=1)
    end.erase()
    for block in others:
        block.append_to(discarded.regions[0])
    discarded.erase()
    return True


class _Copier:
    """Builds nested copies of the blocks that follow `entry`, whose own ops stay in place."""

    def __init__(self, entry: ir.Block, result_types: Sequence[ir.Type]) -> None:
        self._entry, self._result_types = entry, result_types
        self._copies: dict[ir.Value, ir.Value] = {}

    def sequence(self, steps: Iterable[Step], passed: list[ir.Value]) -> list[ir.Value]:
        """`passed` goes to the first block, and what the last one passes on is returned."""
        for step in steps:
            with ir.terminator(step.block).location:
                if isinstance(step, Loop):
                    passed = self._loop(step, passed)
                elif isinstance(step, Branch):
                    passed = self._branch(step, passed)
                else:
                    passed = self._copy(step.block, passed)
        return passed

    def _copy(self, block: ir.Block, passed: Sequence[ir.Value]) -> list[ir.Value]:
        """Returns the operands of the terminator."""
        if block != self._entry:
            self._copies.update(zip(block.arguments, passed, strict=True))
            for op in ir.ops_in(block)[:-1]:
                copy = clone_with(op, self._copies.get)
                self._copies.update(zip(op.results, copy.results, strict=True))
        return self._current(ir.terminator(block).operands)

    def _current(self, values: Iterable[ir.Value]) -> list[ir.Value]:
        return [self._copies.get(value, value) for value in values]

    def _edge(self, block: ir.Block, side: int) -> list[ir.Value]:
        end = ir.terminator(block)
        operands, split = self._current(end.operands), 1 + len(end.successors[0].arguments)
        return operands[split:] if side else operands[1:split]

    def _branch(self, step: Branch, passed: list[ir.Value]) -> list[ir.Value]:
        condition = self._copy(step.block, passed)[0]
        join = step.join
        types = self._result_types if isinstance(join, str) else [a.type for a in join.arguments]
        then, otherwise = (
            partial(self.sequence, steps, self._edge(step.block, side))
            for side, steps in enumerate(step.sides)
        )
        if types or _has_ops(step.sides[0]) == _has_ops(step.sides[1]):
            return build.if_(condition, then, otherwise, types)
        if _has_ops(step.sides[0]):
            return build.if_(condition, then)
        return build.if_(_negated(condition), otherwise)

    def _loop(self, step: Loop, passed: list[ir.Value]) -> list[ir.Value]:
        header = step.block
        *ops, end = ir.ops_in(header)
        outgoing = list(end.operands)[1:]
        live = [*header.arguments] + [
            result
            for op in ops
            for result in op.results
            if result in outgoing or any(user.block != header for user in ir.users(result))
        ]

        def test(*carried: ir.Value) -> list[ir.Value]:
            condition = self._copy(header, carried)[0]
            return [_negated(condition) if step.side else condition, *self._current(live)]

        def repeat(*values: ir.Value) -> list[ir.Value]:
            self._copies.update(zip(live, values, strict=True))
            return self.sequence(step.body, self._edge(header, step.side))

        types = [value.type for value in live]
        loop = build.op("scf.while", passed, types, regions=2)
        build.fill_region(loop.regions[0], [v.type for v in passed], test, "scf.condition")
        build.fill_region(loop.regions[1], types, repeat)
        self._copies.update(zip(live, loop.results, strict=True))
        return self._edge(header, 1 - step.side)


def _has_ops(steps: Iterable[Step]) -> bool:
    return any(isinstance(s, Branch | Loop) or len(ir.ops_in(s.block)) > 1 for s in steps)


def _negated(condition: ir.Value) -> ir.Value:
    """A bounds check keeps the form in which later passes know it."""
    op = ir.defining_op(condition)
    if op is not None and op.name == "arith.cmpi":
        opposite = {"sge": "slt", "uge": "ult", "sgt": "sle", "ugt": "ule"}.get(build.predicate(op))
        if opposite:
            return build.compare(opposite, *op.operands)
    return build.arith("xori", condition, 1)
