"""Along which axes of the launch each value of a kernel may differ.

Where `Uniformity` asks whether a whole block agrees, this asks which neighbours do: threads or
blocks, along x, y or z. It takes the neighbours to run in step, so that they read the same value
from the same address, and it knows `scf.if`, `scf.for` and `scf.while` alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from lowerdeck import ir
from lowerdeck.analysis import control_flow
from lowerdeck.analysis.indexing.accesses import ATOMICS
from lowerdeck.analysis.indexing.ordering import SUBGROUP_COLLECTIVES
from lowerdeck.analysis.indexing.values import LANE_QUERIES, axis_of
from lowerdeck.analysis.shared_memory import Buffer

Axes = int
"""A set of the bits that `thread_axis` and `block_axis` give."""

THREAD_AXES: Axes = 0b000111
BLOCK_AXES: Axes = 0b111000
ALL_AXES: Axes = THREAD_AXES | BLOCK_AXES

STRUCTURED = ("scf.if", "scf.for", "scf.while")


def thread_axis(axis: int) -> Axes:
    return 1 << axis


def block_axis(axis: int) -> Axes:
    return 8 << axis


class LaneVariance:
    """A workgroup buffer differs between the blocks whose writes to it may differ.

    A `private` one differs between all threads.
    """

    def __init__(
        self, ops: Sequence[ir.Operation], buffers: Iterable[Buffer], private: Iterable[ir.Value]
    ) -> None:
        self._axes = defaultdict[ir.Value, Axes](int, dict.fromkeys(private, ALL_AXES))
        self._edges = defaultdict[ir.Value, list[tuple[ir.Value, Axes]]](list)
        for op in ops:
            self._connect(op)
        for buffer in buffers:
            for access in buffer.uses.accesses:
                self._connect_write(access.op, buffer.values)
        pending = list(self._axes)
        while pending:
            source = pending.pop()
            for value, passed in self._edges.get(source, ()):
                if added := self._axes[source] & passed & ~self._axes[value]:
                    self._axes[value] |= added
                    pending.append(value)

    def of(self, *values: ir.Value) -> Axes:
        axes = 0
        for value in values:
            axes |= self._axes.get(value, 0)
        return axes

    def _flow(self, sources: Iterable[ir.Value], targets: Sequence[ir.Value], axes: Axes) -> None:
        for source in sources:
            self._edges[source] += ((target, axes) for target in targets)

    def _connect(self, op: ir.Operation) -> None:
        name, results = op.name, list(op.results)
        if name in STRUCTURED:
            conditions = control_flow.conditions(op)
            blocks = (block for region in op.regions for block in region.blocks)
            for value in (*results, *(item for block in blocks for item in block.arguments)):
                self._flow([*conditions, *control_flow.flows_from(value)], [value], ALL_AXES)
        elif name == "gpu.all_reduce":
            self._axes[results[0]] |= BLOCK_AXES
        elif name in ATOMICS or name in SUBGROUP_COLLECTIVES:
            self._axes.update(dict.fromkeys(results, ALL_AXES))
        elif name in LANE_QUERIES:
            self._axes[results[0]] |= THREAD_AXES
        elif name in ("gpu.thread_id", "gpu.block_id", "gpu.global_id"):
            axis = axis_of(op)
            self._axes[results[0]] |= 0 if name == "gpu.block_id" else thread_axis(axis)
            self._axes[results[0]] |= 0 if name == "gpu.thread_id" else block_axis(axis)
        else:
            self._flow(op.operands, results, ALL_AXES)

    def _connect_write(self, op: ir.Operation, buffer: Sequence[ir.Value]) -> None:
        if op.name in ATOMICS:  # Each block adds its own share, even if the shares are equal.
            for value in buffer:
                self._axes[value] |= BLOCK_AXES
        elif not op.results and op.name != "memref.dealloc":
            self._flow([*op.operands, *enclosing_conditions(op)], buffer, BLOCK_AXES)


def enclosing_conditions(op: ir.Operation) -> Iterator[ir.Value]:
    while (op := op.parent).name in STRUCTURED:
        yield from control_flow.conditions(op)
