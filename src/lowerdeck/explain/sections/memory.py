"""Where each workgroup buffer lies, and when."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import SHARED_BYTES
from lowerdeck.analysis.shared_memory import Buffer, SharedMemoryPlan, plan_shared_memory
from lowerdeck.errors import SourceLocation
from lowerdeck.explain.blocks import Block, Box, MemoryMap, Sentence, Step, Table, count, line_of
from lowerdeck.explain.report import Section
from lowerdeck.targets import Target

_RESULT_NAME = re.compile(rb"(%[\w$.\-]+)\s*=\s*$")


@dataclass(frozen=True)
class Point:
    """An op of the kernel: its place in program order, and in the source."""

    time: int
    location: SourceLocation | None


@dataclass(frozen=True)
class Declared:
    name: str
    type: str
    location: SourceLocation | None
    size: int


@dataclass(frozen=True)
class Placed(Declared):
    offset: int
    alignment: int
    first: Point
    last: Point


@dataclass(frozen=True)
class Memory(Section):
    key = "memory"
    title = "Shared memory"

    shared_bytes: int
    limit: int
    peak_bytes: int
    peak: Point | None
    buffers: Sequence[Placed]
    removed: Sequence[Declared]
    added_barriers: Sequence[Point]
    uses_dynamic_memory: bool

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [Sentence(self._summary())]
        if self.buffers:
            blocks += [self._table(), self._map()]
        notes = [
            f"A barrier was added before line {line_of(point.location)}, where bytes change hands."
            for point in self.added_barriers
        ]
        notes += (
            f"{buffer.name} (line {line_of(buffer.location)}, {buffer.size} bytes) is never read, "
            "and takes no memory."
            for buffer in self.removed
        )
        if self.uses_dynamic_memory:
            notes.append(f"The launch's own dynamic memory starts at byte {self.shared_bytes}.")
        return [*blocks, *map(Sentence, notes)]

    def _summary(self) -> str:
        summary = f"{self.shared_bytes} bytes of {self.limit}"
        if not self.buffers:
            return f"{summary}."
        summary += f", in {count(len(self.buffers), 'buffer')}"
        apart = sum(buffer.size for buffer in self.buffers)
        if apart > self.shared_bytes:
            summary += f" that would take {apart} apart"
        return f"{summary}. At most {self.peak_bytes} are live at once."

    def _table(self) -> Table:
        rows = [
            (b.name, line_of(b.location), b.offset, b.size, b.alignment, _lines(b), b.type)
            for b in self.buffers
        ]
        return Table(("buffer", "line", "offset", "bytes", "alignment", "live", "type"), rows)

    def _map(self) -> MemoryMap:
        """Its steps are the ops at which a lifetime starts or ends, or a barrier was added."""
        ends = [point for buffer in self.buffers for point in (buffer.first, buffer.last)]
        points = sorted({*ends, *self.added_barriers}, key=lambda point: point.time)
        index, barriers = {point: i for i, point in enumerate(points)}, set(self.added_barriers)
        return MemoryMap(
            self.shared_bytes,
            [Step(line_of(p.location), p in barriers, p == self.peak) for p in points],
            [Box(b.name, b.offset, b.size, index[b.first], index[b.last]) for b in self.buffers],
        )


def _lines(buffer: Placed) -> str:
    if buffer.first.time == 0:
        return "throughout"
    return "-".join(dict.fromkeys(line_of(end.location) for end in (buffer.first, buffer.last)))


def describe_memory(
    kernel: ir.Operation, target: Target, lines: Mapping[str, list[bytes]]
) -> Memory:
    """`kernel` is about to be pooled, and `lines` holds the text of each source file."""
    plan = plan_shared_memory(kernel)
    peak_time, live = plan.peak()
    # A pass that reshapes a buffer leaves the old one unread, at the same location.
    in_use = {ir.source_location(placed.buffer.location) for placed in plan.placements}

    def declared(buffer: Buffer) -> tuple[str, str, SourceLocation | None, int]:
        location = ir.source_location(buffer.location)
        name = _result_name(location, lines) if buffer.allocation is not None else None
        type_ = re.sub(r", (3|#gpu.address_space<workgroup>)>$", ">", str(buffer.type))
        return name or buffer.name, type_, location, buffer.size or 0

    unread = [Declared(*declared(buffer)) for buffer in plan.unread]
    return Memory(
        shared_bytes=plan.size + ir.attribute(kernel, SHARED_BYTES, 0),
        limit=target.max_shared_bytes,
        peak_bytes=sum(placed.request.size for placed in live),
        peak=_point(plan, peak_time) if live else None,
        buffers=[
            Placed(
                *declared(placed.buffer),
                offset=placed.offset,
                alignment=placed.request.alignment,
                first=_point(plan, placed.request.first),
                last=_point(plan, placed.request.last),
            )
            for placed in sorted(plan.placements, key=lambda p: (p.offset, p.request.first))
        ],
        removed=[buffer for buffer in unread if buffer.location not in in_use],
        added_barriers=_barrier_points(plan),
        uses_dynamic_memory=bool(plan.dynamic),
    )


def _point(plan: SharedMemoryPlan, time: int) -> Point:
    return Point(time, ir.source_location(plan.ops[time]))


def _barrier_points(plan: SharedMemoryPlan) -> list[Point]:
    anchors = set(plan.barriers)
    return [_point(plan, time) for time, op in enumerate(plan.ops) if op in anchors]


def _result_name(location: SourceLocation | None, lines: Mapping[str, list[bytes]]) -> str | None:
    """The parser forgets the name of an allocation, but it stands just before the op's location."""
    if location is None or not 0 < location.line <= len(lines.get(location.file, ())):
        return None
    line, column = lines[location.file][location.line - 1], location.column - 1
    found = _RESULT_NAME.search(line[:column])
    # A buffer that a pass made has the location of some other op.
    return found[1].decode() if found and b"memref.alloc" in line[column:] else None
