"""Which values all threads of a block agree on, and which code they all run.

The answers are safe: whatever is not proved uniform is taken to differ between threads.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from lowerdeck import ir
from lowerdeck.analysis import control_flow
from lowerdeck.analysis.aliases import VIEWS, Effect, origins, trace
from lowerdeck.analysis.attributions import parameters, workgroup_attributions
from lowerdeck.analysis.barriers import holds_barrier
from lowerdeck.analysis.control_dependence import deciding_blocks
from lowerdeck.analysis.control_flow import BRANCHES, CONDITIONALS, LOOPS, SCOPES

_STRUCTURED = frozenset((*LOOPS, *CONDITIONALS, *SCOPES))
_LAUNCH_THREAD_IDS = range(3, 6)

_SAME_FOR_ALL = frozenset({
    "gpu.block_id", "gpu.block_dim", "gpu.grid_dim", "gpu.cluster_id", "gpu.cluster_dim",
    "gpu.cluster_block_id", "gpu.cluster_dim_blocks", "gpu.num_subgroups", "gpu.subgroup_size",
    "gpu.dynamic_shared_memory", "gpu.all_reduce", "memref.get_global",
})  # fmt: skip
_PURE_DIALECTS = ("arith.", "math.", "index.", "complex.", "affine.", "vector.")
_PURE_MEMREF_OPS = VIEWS | {"memref.dim", "memref.rank", "memref.distinct_objects"}
_LOADS = ("memref.load", "affine.load", "vector.load")


class Uniformity:
    """Answers on demand for one kernel: a function, or a `gpu.launch`. Changing it voids them."""

    def __init__(self, kernel: ir.Operation) -> None:
        self._kernel = kernel
        self._uniform: dict[ir.Value, bool] = {}
        self._converged: dict[ir.Block, bool] = {}
        self._deciders: dict[ir.Block, list[ir.Block]] = {}
        self._read_only: dict[ir.Value, bool] = {}

    def is_uniform(self, value: ir.Value) -> bool:
        """Whether the threads of a block that compute `value` all get the same."""
        if value not in self._uniform:
            self._classify(value)
        return self._uniform[value]

    def is_converged(self, block: ir.Block) -> bool:
        """Whether all threads of a block run `block` equally often, as a barrier needs."""
        if block not in self._converged:
            entered = self._is_entered_together(block.region)
            self._converged[block] = entered and self.is_uniform(block)
        return self._converged[block]

    def _is_entered_together(self, region: ir.Region) -> bool:
        op = region.owner.operation
        if op == self._kernel:
            return True
        if op.name not in _STRUCTURED or not self.is_converged(op.block):
            return False
        if all(map(self.is_uniform, control_flow.conditions(op))):
            return True
        # With a barrier in the body, the author vouches for the trip count.
        return op.name in LOOPS and holds_barrier(region.blocks[0])

    def _classify(self, root: ir.Value) -> None:
        """Settles `root` and all it depends on: a value varies if a varying one reaches it."""
        dependents = defaultdict(list)
        seen, pending, varying = {root}, [root], []
        while pending:
            value = pending.pop()
            known = self._uniform.get(value)
            inputs = self._inputs(value) if known is None else ([] if known else None)
            if inputs is None:
                varying.append(value)
                continue
            for source in inputs:
                dependents[source].append(value)
                if source not in seen:
                    seen.add(source)
                    pending.append(source)
        self._uniform.update(dict.fromkeys(seen, True))
        while varying:
            value = varying.pop()
            self._uniform[value] = False
            varying += dependents.pop(value, ())

    def _inputs(self, value: ir.Value) -> list[ir.Value] | None:
        """The values that make `value` uniform if they all are, or None if nothing does.

        A block stands for how often a thread runs it, each time that it enters the region.
        """
        if isinstance(value, ir.Block):
            if len(value.region.blocks) == 1:
                return []
            if value not in self._deciders:
                self._deciders.update(deciding_blocks(value.region))
            return _paths_from(self._deciders[value])
        op = ir.defining_op(value)
        if self._is_on_host(value.owner if op is None else op.block):
            return []
        if op is None:
            return self._argument_inputs(value)
        name = op.name
        if name in _STRUCTURED:
            branches = [block for region in op.regions for block in region.blocks]
            return [*control_flow.flows_from(value), *control_flow.conditions(op), *branches]
        if name in _SAME_FOR_ALL or (name == "memref.alloc" and ir.is_workgroup_memory(value.type)):
            return []
        operands = list(op.operands)
        if name in _LOADS:
            return operands if all(map(self._is_read_only, origins(operands[0]))) else None
        if name in _PURE_MEMREF_OPS:
            return None if name == "memref.reshape" else operands
        touches_memory = any(ir.is_memref(operand.type) for operand in operands)
        is_pure = name == "arith.select" or not (touches_memory or len(op.regions) > 0)
        return operands if is_pure and name.startswith(_PURE_DIALECTS) else None

    def _argument_inputs(self, argument: ir.Value) -> list[ir.Value] | None:
        block = argument.owner
        if not control_flow.is_entry_block(block):
            return [*control_flow.flows_from(argument), *_paths_from(block.predecessors)]
        owner = block.owner.operation
        if owner.name in _STRUCTURED:
            return [*control_flow.flows_from(argument), *control_flow.conditions(owner)]
        if owner != self._kernel:
            return None
        position = ir.BlockArgument(argument).arg_number
        if owner.name == "gpu.launch" and position in _LAUNCH_THREAD_IDS:
            return None
        if position >= len(parameters(owner)):
            return [] if argument in workgroup_attributions(owner) else None
        # Each thread may pass its own arguments to a function that is not a kernel.
        return [] if owner.name == "gpu.launch" or ir.is_kernel(owner) else None

    def _is_on_host(self, block: ir.Block) -> bool:
        if self._kernel.name != "gpu.launch":
            return False
        owner = block.owner.operation
        return bool(owner != self._kernel and ir.ancestor(owner, "gpu.launch") is None)

    def _is_read_only(self, origin: ir.Value) -> bool:
        """Whether `origin` is an input that the kernel only reads."""
        if origin not in self._read_only:
            is_input = origin in parameters(self._kernel)
            self._read_only[origin] = is_input and trace(origin).effect in Effect.READ
        return self._read_only[origin]


def _paths_from(blocks: Iterable[ir.Block]) -> list[ir.Value]:
    """All that decides which threads leave `blocks` by which edge."""
    found = []
    for block in blocks:
        branch = ir.terminator(block)
        conditions = control_flow.conditions(branch) if branch.name in BRANCHES else branch.operands
        found += [block, *conditions]
    return found
