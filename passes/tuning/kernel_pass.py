"""Which kernels are tuned, and the base class of the passes that tune them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from lowerdeck import ir
from lowerdeck.analysis.indexing.ordering import is_pure
from lowerdeck.analysis.kernel_spec import ENTRY
from lowerdeck.passes.base import TargetPass, option

_BELOW_THE_GPU_DIALECT = ("nvgpu.", "nvvm.", "amdgpu.", "rocdl.", "llvm.", "gpu.subgroup_mma_")


@dataclass(frozen=True)
class KernelPass(TargetPass):
    """A pass that rewrites one `gpu.func` kernel at a time."""

    needs: ClassVar[tuple[str, ...]] = ()
    """A kernel that has none of these ops is passed over."""

    entries_only: bool = option(False, "Change only specialised entries.")

    @abstractmethod
    def tune(self, kernel: ir.Operation, ops: list[ir.Operation]) -> None:
        """`ops` are those inside `kernel`, parents first."""

    def run(self, module: ir.Operation) -> None:
        for kernel, ops, names in kernels_with_ops(module, entries_only=self.entries_only):
            if not (self.needs and names.isdisjoint(self.needs)) and not hand_tuned_by(names):
                with kernel.location:
                    self.tune(kernel, ops)


def kernels_with_ops(
    module: ir.Operation, *, entries_only: bool = False
) -> Iterator[tuple[ir.Operation, list[ir.Operation], set[str]]]:
    """Each `gpu.func` kernel, with the ops inside it and their names."""
    for kernel in ir.kernels(module):
        if kernel.name == "gpu.func" and (not entries_only or ENTRY in kernel.attributes):
            ops = ir.walk(kernel)[1:]
            yield kernel, ops, {op.name for op in ops}


def hand_tuned_by(names: set[str]) -> str | None:
    """An op that ties its kernel to the threads, barriers and layouts that it was written with."""
    return min((name for name in names if name.startswith(_BELOW_THE_GPU_DIALECT)), default=None)


def erase_unused(kernel: ir.Operation) -> None:
    """Removes whole chains of pure ops, of which `cse` would take the last link alone."""
    for op in reversed(ir.walk(kernel)):
        results = op.results
        if len(results) == 1 and next(results[0].uses, None) is None and is_pure(op):
            op.erase()


def blocks_in(kernel: ir.Operation, ops: list[ir.Operation]) -> list[ir.Block]:
    return [block for op in (kernel, *ops) for region in op.regions for block in region.blocks]
