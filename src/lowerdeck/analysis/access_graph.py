"""A kernel's control flow, reduced to its barriers and the memory accessed between them."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.aliases import Effect, effect_of, origins, storage
from lowerdeck.analysis.allocations import ALLOCATIONS
from lowerdeck.analysis.attributions import private_attributions, workgroup_attributions
from lowerdeck.analysis.control_flow import is_loop

ANY_MEMORY = -1
GLOBAL_MEMORY = 1
"""Arguments may overlap, and other blocks may watch any of them, so all count as one place."""

_DYNAMIC_SHARED_MEMORY = 2
_SEARCH_LIMIT = 512
"""Nodes to visit from one barrier. It keeps the cost linear; past it, anything is assumed."""

_TRANSPARENT = (
    "arith.", "math.", "index.", "complex.", "ub.", "affine.", "scf.", "cf.br", "cf.cond_br",
    "cf.switch", "vector.", "memref.", "linalg.", "gpu.return", "gpu.terminator", "gpu.shuffle",
    "gpu.subgroup_", "gpu.dynamic_shared_memory", "nvgpu.ldmatrix", "nvgpu.mma.", "amdgpu.mfma",
    "amdgpu.wmma", "gpu.thread_id", "gpu.block_", "gpu.grid_dim", "gpu.global_id", "gpu.lane_id",
)  # fmt: skip
"""Ops that touch no memory but that of their memref operands."""


class Footprint(NamedTuple):
    """Sets of places, as bits: global memory, dynamic shared memory, and each workgroup buffer."""

    reads: int = 0
    writes: int = 0

    def __or__(self, other: Footprint) -> Footprint:
        return Footprint(self.reads | other.reads, self.writes | other.writes)

    def conflicts(self, other: Footprint) -> int:
        """The places where the order of the two matters."""
        return self.writes & (other.reads | other.writes) | self.reads & other.writes


_ANYTHING = Footprint(ANY_MEMORY, ANY_MEMORY)


@dataclass(eq=False)
class Node:
    """A barrier, or a stretch of code without one."""

    barrier: ir.Operation | None = None
    footprint: Footprint = field(default_factory=Footprint)
    predecessors: list[Node] = field(default_factory=list)
    successors: list[Node] = field(default_factory=list)

    def then(self, successor: Node) -> Node:
        self.successors.append(successor)
        successor.predecessors.append(self)
        return successor

    def ordered_places(self) -> int:
        """The places with accesses that conflict, and that only this barrier may keep apart."""
        before = self._up_to_barriers(lambda node: node.predecessors)
        return before.conflicts(self._up_to_barriers(lambda node: node.successors))

    def _up_to_barriers(self, neighbours: Callable[[Node], list[Node]]) -> Footprint:
        found, seen, pending = Footprint(), set(), list(neighbours(self))
        while pending:
            node = pending.pop()
            if node.barrier is None and node not in seen:
                seen.add(node)
                if len(seen) > _SEARCH_LIMIT:
                    return _ANYTHING
                found |= node.footprint
                pending += neighbours(node)
        return found


class AccessGraph:
    def __init__(self, kernel: ir.Operation) -> None:
        """`kernel` is a function or a `gpu.launch`."""
        self.barriers: list[Node] = []
        """Each `gpu.barrier` that fences all memory, in program order."""
        self._kernel = kernel
        self._workgroup = set(workgroup_attributions(kernel))
        self._private = set(private_attributions(kernel))
        self._is_kernel = kernel.name == "gpu.launch" or ir.is_kernel(kernel)
        self._buffers: dict[Hashable, int] = {}
        self._places: dict[ir.Value, int] = {}
        caller = Footprint() if self._is_kernel else _ANYTHING
        self._region(kernel.regions[0], Node(footprint=caller), Node(footprint=caller))

    def _region(self, region: ir.Region, entry: Node, exit_: Node) -> None:
        starts = {block: Node() for block in region.blocks}
        entry.then(next(iter(starts.values()), exit_))
        for block, node in starts.items():
            for op in ir.ops_in(block):
                node = self._op(op, node)
            for successor in [starts[target] for target in ir.terminator(block).successors] or [
                exit_
            ]:
                node.then(successor)

    def _op(self, op: ir.Operation, node: Node) -> Node:
        """Adds `op` after `node`, and returns the node where control goes on."""
        if op.name == "gpu.barrier" and "address_spaces" not in op.attributes:
            self.barriers.append(node.then(Node(op)))
            return self.barriers[-1].then(Node())
        node.footprint |= self._footprint(op)
        if len(op.regions) == 0:
            return node
        join = Node()
        fork = node.then(join) if is_loop(op) else node
        for region in op.regions:
            self._region(region, fork, join)
        return join.then(Node())

    def _footprint(self, op: ir.Operation) -> Footprint:
        if not op.name.startswith(_TRANSPARENT) or op.name == "vector.print":
            return _ANYTHING
        reads = writes = 0
        for index, operand in enumerate(op.operands):
            if ir.is_memref(operand.type):
                effect = effect_of(op, index)
                reads |= self._places_of(operand) if Effect.READ in effect else 0
                writes |= self._places_of(operand) if Effect.WRITE in effect else 0
        return Footprint(reads, writes)

    def _places_of(self, memref: ir.Value) -> int:
        if memref not in self._places:
            self._places[memref] = 0
            for origin in origins(memref):
                self._places[memref] |= self._place(origin)
        return self._places[memref]

    def _place(self, origin: ir.Value) -> int:
        op = ir.defining_op(origin)
        name = None if op is None else op.name
        if origin in self._workgroup or ir.is_workgroup_memory(origin.type):
            if name == "gpu.dynamic_shared_memory" or (
                name == "memref.get_global" and 0 in origin.type.shape
            ):
                return _DYNAMIC_SHARED_MEMORY
            if origin in self._workgroup or name in (*ALLOCATIONS, "memref.get_global"):
                return self._buffers.setdefault(storage(origin), 4 << len(self._buffers))
            return ANY_MEMORY
        if op is None:
            unknown = GLOBAL_MEMORY if self._is_kernel else ANY_MEMORY
            return 0 if origin in self._private else unknown
        if name in ALLOCATIONS:
            is_per_thread = ir.ancestor(op, "gpu.launch", *ir.FUNCTIONS) == self._kernel
            return 0 if is_per_thread else GLOBAL_MEMORY
        return GLOBAL_MEMORY if name in ("memref.get_global", "gpu.alloc") else ANY_MEMORY
