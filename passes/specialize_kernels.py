"""Adds the specialised entries of each kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.indexing.assumptions import MAX_BLOCK
from lowerdeck.analysis.kernel_spec import (
    ENTRY,
    SCHEDULED,
    UNSPECIALIZED,
    entry_attribute,
    general_symbol_of,
    known_size,
)
from lowerdeck.errors import UsageError
from lowerdeck.ir.launch_shape import MAX_THREADS
from lowerdeck.passes.base import TargetPass, option
from lowerdeck.passes.merging.heuristics import Choice, Heuristics
from lowerdeck.passes.merging.plan import ONES, MergePlan, dim3
from lowerdeck.passes.merging.strided_loops import StridedLoop, strided_loops
from lowerdeck.passes.merging.survey import Obstacle, Survey
from lowerdeck.passes.tuning import preconditions
from lowerdeck.passes.tuning.kernel_pass import hand_tuned_by, kernels_with_ops
from lowerdeck.runtime.spec import Dim3, Entry, Precondition

_MAX_OPS = 4096
_MAX_LOOPS = 32
"""Beyond these, copies would take seconds to compile."""


class _Variant(NamedTuple):
    suffix: str
    conditions: Sequence[Precondition]
    choice: Choice | None = None


@dataclass(frozen=True)
class SpecializeKernels(TargetPass):
    """Copies each kernel for the launches of which more is known than its types say.

    There are at most three copies, and the launcher takes the first whose preconditions hold:
    `aligned`, for arrays that allow the widest accesses and do not overlap; `merged`, for large
    launches on any others; and `disjoint`, for the remaining launches of a kernel with loops. Each
    also asks that indices fit 31 bits, and for the block size that the host code launches with.
    The copies carry what they may assume, and a plan for `merge-threads`; later passes use both.
    """

    name = "specialize-kernels"

    threads: tuple[int, ...] = option((), "Merge this many threads along x, y and z, at any size.")
    blocks: tuple[int, ...] = option((), "Merge this many blocks along x, y and z, at any size.")

    def __post_init__(self) -> None:
        super().__post_init__()
        factors = (*self.threads, *self.blocks)
        if max(len(self.threads), len(self.blocks)) > 3 or min(factors, default=1) < 1:
            raise UsageError(f"{self.name}: threads and blocks take up to three positive numbers")

    def run(self, module: ir.Operation) -> None:
        kernels = list(kernels_with_ops(module))
        done = {
            (kernel.parent, general_symbol_of(kernel))
            for kernel, _, _ in kernels
            if ENTRY in kernel.attributes
        }
        launched = _launched_blocks(module) if kernels else {}
        symbols = {parent: ir.SymbolTable(parent) for parent in {k.parent for k, _, _ in kernels}}
        for kernel, ops, names in kernels:
            name = ir.symbol_name(kernel)
            is_exempt = ENTRY in kernel.attributes or UNSPECIALIZED in kernel.attributes
            if is_exempt or (kernel.parent, name) in done:
                continue
            if op_name := hand_tuned_by(names):
                ir.remark(kernel, f"no specialised entry: the kernel uses {op_name}")
                continue
            if len(ops) > _MAX_OPS or sum(op.name == "scf.for" for op in ops) > _MAX_LOOPS:
                limits = f"more than {_MAX_OPS} ops or {_MAX_LOOPS} loops"
                ir.remark(kernel, f"no specialised entry: the kernel has {limits}")
                continue
            blocks = launched.get((ir.symbol_name(kernel.parent), name), set())
            block = known_size(kernel, "block") or (blocks.pop() if len(blocks) == 1 else None)
            for variant in reversed(list(self._variants(kernel, block))):
                self._add_entry(kernel, variant, block, symbols[kernel.parent])

    def _variants(self, kernel: ir.Operation, block: Dim3 | None) -> Iterator[_Variant]:
        common = [*preconditions.narrow(kernel), *preconditions.exact_block(block or ())]
        disjoint = preconditions.disjoint(kernel)
        whole = [] if block else [preconditions.usual_block(kernel)]
        dense = list(preconditions.dense_rows(kernel))
        survey = Survey(kernel, [*common, *whole, *disjoint, *dense])
        wide, plain = self._choices(survey)
        if alignment := self._alignment(survey, wide):
            alignment += dense
        # Without loops or barriers there is little to reorder, so work in place is let in.
        reorders = bool(survey.loops or survey.cooperates or "scf.while" in survey.names)

        def needs(choice: Choice, *, apart: bool) -> list[Precondition]:
            always = [*common, *whole, *preconditions.long_loops(survey, merged=True)]
            if choice.plan.one_path:
                return [*always, *disjoint, *preconditions.not_empty(survey)]
            return [*always, *(disjoint if apart else ())]

        if wide is not None and (alignment or plain is None):
            yield _Variant("aligned", [*needs(wide, apart=True), *alignment], wide)
        if plain is not None and (plain != wide or not alignment or not survey.cooperates):
            yield _Variant("merged", needs(plain, apart=reorders), plain)
        unmerged = [*common, *disjoint, *preconditions.long_loops(survey, merged=False)]
        if wide is None and alignment:
            yield _Variant("aligned", [*unmerged, *whole, *alignment])
        if reorders and disjoint and not (SCHEDULED in kernel.attributes and alignment):
            yield _Variant("disjoint", unmerged)

    def _choices(self, survey: Survey) -> tuple[Choice | None, Choice | None]:
        """What to merge for aligned arrays, and what for any."""
        obstacle = survey.unknown_ground()
        choices: list[Choice | None] = [None, None]
        if obstacle is None and (self.threads or self.blocks):
            threads, blocks = (dim3((*given, 1, 1, 1)[:3]) for given in (self.threads, self.blocks))
            choices[0] = Choice(MergePlan(threads, blocks))
        elif obstacle is None:
            heuristics = Heuristics(survey, self.target)
            objection = heuristics.objection()
            obstacle = Obstacle(survey.kernel, objection or "their accesses would not get wider")
            if objection is None:
                choices = [heuristics.choose(aligned=True), heuristics.choose(aligned=False)]
        for position, choice in enumerate(choices):
            if choice is not None and (found := survey.obstacle(choice.plan)):
                choices[position], obstacle = None, found
        if obstacle and not any(choices) and SCHEDULED not in survey.kernel.attributes:
            ir.remark(obstacle.where, f"threads are not merged: {obstacle.reason}")
        return choices[0], choices[1]

    def _alignment(self, survey: Survey, choice: Choice | None) -> list[Precondition]:
        widest = self.target.max_access_bytes
        if choice is not None:
            plan = choice.plan
            return preconditions.aligned(
                survey, lambda _: plan.threads, widest, clamps=plan.one_path
            )
        found = () if survey.unknown_ground() else strided_loops(survey, widest)
        loops = [loop for loop in found if isinstance(loop, StridedLoop)]
        threads = {access: (loop.width, 1, 1) for loop in loops for access in loop.accesses}
        return preconditions.aligned(survey, lambda access: threads.get(access, ONES), widest)

    def _add_entry(
        self, kernel: ir.Operation, variant: _Variant, block: Dim3 | None, symbols: ir.SymbolTable
    ) -> None:
        name = ir.symbol_name(kernel)
        symbol = f"{name}_{variant.suffix}"
        while symbol in symbols:
            symbol += "_"
        # After the kernel, so that an error which they share is reported under its own name.
        copy = kernel.clone(ir.InsertionPoint.after(kernel)).operation
        copy.attributes["sym_name"] = ir.to_attribute(symbol)
        conditions = list(variant.conditions)
        if variant.choice is not None:
            variant.choice.plan.write(copy)
            conditions[:0] = variant.choice.advice
        entry = Entry(symbol, preconditions=tuple(preconditions.strongest(conditions)))
        copy.attributes[ENTRY] = entry_attribute(name, entry)
        if block is not None:
            copy.attributes["known_block_size"] = ir.DenseI32ArrayAttr.get(list(block))
        elif MAX_THREADS not in copy.attributes:
            copy.attributes[MAX_THREADS] = ir.to_attribute(self.target.max_threads_per_block)


def _launched_blocks(module: ir.Operation) -> dict[tuple[str, ...], set[Dim3 | None]]:
    """The blocks that host code launches each kernel with. None stands for a computed one."""
    found = defaultdict[tuple[str, ...], set[Dim3 | None]](set)
    host = (op for op in ir.ops_in(ir.body(module)) if op.name != "gpu.module")
    for launch in (launch for op in host for launch in ir.find(op, "gpu.launch_func")):
        first = ir.attribute(launch, "operandSegmentSizes")[0] + 3
        sizes = [ir.constant_int(size) or 0 for size in list(launch.operands)[first : first + 3]]
        path = tuple(ir.SymbolRefAttr(launch.attributes["kernel"]).value)
        found[path].add(dim3(sizes) if min(sizes) > 0 and prod(sizes) <= MAX_BLOCK else None)
    return found
