"""Runs one batch to its end.

The strand at the earliest position runs first, so threads that parted at a branch meet again at
the join. A strand that must wait, or that may be spinning, is suspended until the next round,
which begins when nothing else can run. Rounds that repeat themselves are a deadlock.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from lowerdeck.simulator.batch import Batch
from lowerdeck.simulator.findings import Fault, Finding
from lowerdeck.simulator.observer import Observer
from lowerdeck.simulator.progress import Progress
from lowerdeck.simulator.segments import THREADS, Branch, Call, Edge, Latch, Return, Segment
from lowerdeck.simulator.strand import Frame, Position, Strand, merge
from lowerdeck.simulator.values import Array, Value

THREADS_PER_STEP = 1024
MAX_CALL_DEPTH = 1000
_SHUFFLED_TURNS = 3
_ITERATIONS_PER_TURN = 1024
"""After this many, even a loop that seems to wait for nobody lets the others run."""


class Scheduler:
    def __init__(self, batch: Batch, step_limit: int) -> None:
        self._batch = batch
        self._step_limit = step_limit
        self._iterations = 0
        self._ready: dict[Position, list[Strand]] = defaultdict(list)
        self._suspended: list[Strand] = []
        self._visited: set[Segment] = set()
        self._spun = False
        """Whether a strand has been suspended in this round for waiting."""
        self._result: Value | None = None
        # An AMD wave has one program counter: no lane passes another that is stuck in a loop.
        self._lockstep = batch.target is not None and batch.target.dialect == "rocdl"
        self._watchers = [
            observer
            for observer in batch.machine.observers
            if type(observer).computed is not Observer.computed
        ]

    def run(self, arguments: Sequence[Value]) -> Value | None:
        """Returns what the function returned."""
        batch = self._batch
        strands = [Strand(batch.all_threads(), [Frame.entering(batch.function, arguments)])]
        progress = Progress()
        while strands:
            changes, self._spun, self._visited = batch.changes, False, set()
            for turn in self._turns(strands):
                for strand in turn:
                    self._ready[strand.position].append(strand)
                while self._ready:
                    self._advance(merge(self._ready.pop(min(self._ready))))
            strands, self._suspended = _merge_by_position(self._suspended), []
            if strands and progress.has_stopped(
                strands, self._visited, changed=batch.changes != changes, waited=self._spun
            ):
                raise Fault(self._stuck(strands))
        for finish in batch.at_end:
            finish()
        return self._result

    def _turns(self, strands: list[Strand]) -> Iterable[list[Strand]]:
        """A shuffled schedule deals the subgroups into turns, and each turn runs until it waits."""
        batch = self._batch
        if batch.machine.random is None or batch.lane_count == batch.subgroup_size:
            return [strands]
        subgroups = batch.lane_count // batch.subgroup_size
        turn_of = batch.machine.random.integers(_SHUFFLED_TURNS, size=subgroups)
        return (
            [
                strand.take(rows)
                for strand in strands
                if len(rows := np.flatnonzero(turn_of[strand.threads.subgroups] == turn))
            ]
            for turn in range(_SHUFFLED_TURNS)
        )

    def _advance(self, arriving: Strand) -> None:
        segment = arriving.frames[-1].segment
        self._visited.add(segment)
        if (strand := self._admit(arriving, segment)) is None:
            return
        values = self._execute(strand, segment)
        match segment.ending:
            case None:
                self._follow(strand, segment.edges[0])
            case Branch(selector, choose):
                self._branch(strand, segment.edges, choose(values[selector]))
            case Latch(polls):
                self._loop(strand, segment.edges[0], polls=polls)
            case Call(callee, arguments):
                self._call(strand, callee, [values[slot] for slot in arguments])
            case Return(result):
                self._return(strand, values[result])

    def _admit(self, strand: Strand, segment: Segment) -> Strand | None:
        """Suspend the threads that may not enter `segment` yet, and return the others."""
        entry = segment.entry
        admitted: Strand | None = strand
        if self._suspended and (self._lockstep or (entry and entry.converges)):
            admitted = self._hold(strand, self._converged(strand))
        if admitted and entry and entry.gate:
            values = admitted.frames[-1].values
            operands = [values[slot] for slot in segment.instructions[0].operands[1:]]
            admitted.threads.op = segment.op
            admitted = self._hold(admitted, entry.gate(admitted.threads, *operands))
        return admitted

    def _converged(self, strand: Strand) -> Array:
        behind = np.zeros(self._batch.lane_count // self._batch.subgroup_size, bool)
        position = strand.position
        for other in self._suspended:
            entry = other.frames[-1].segment.entry
            # Lanes at a block's barrier do not stop the rest of their subgroup from reaching one.
            if other.position < position and not (entry and entry.gate and not entry.polls):
                behind[other.threads.subgroups] = True
        converged: Array = ~behind[strand.threads.subgroups]
        return converged

    def _hold(self, strand: Strand, passes: Array | None) -> Strand | None:
        if passes is None or passes.all():
            return strand
        self._spun = True
        if not passes.any():
            self._suspended.append(strand)
            return None
        self._suspended.append(strand.take(np.flatnonzero(~passes)))
        return strand.take(np.flatnonzero(passes))

    def _execute(self, strand: Strand, segment: Segment) -> list[Any]:
        threads, values, batch = strand.threads, strand.frames[-1].values, self._batch
        batch.steps += (len(segment.instructions) + 1) * -(-len(threads) // THREADS_PER_STEP)
        if batch.steps > self._step_limit:
            action = f"has not finished within the step limit of {self._step_limit:,}"
            raise Fault(self._unfinished(strand, action))
        values[THREADS] = threads
        threads.depth = len(strand.frames)
        for instruction in segment.instructions:
            batch.time += 1
            threads.op = instruction.op
            operands = [values[slot] for slot in instruction.operands]
            result = values[instruction.result] = instruction.run(*operands)
            if self._watchers and result is not None:
                inputs = [operand for operand in operands if operand is not threads]
                for observer in self._watchers:
                    observer.computed(threads, inputs, result)
            for slot in instruction.last_uses:
                values[slot] = None
        return values

    def _follow(self, strand: Strand, edge: Edge, rows: Array | None = None) -> None:
        frame = strand.frames[-1]
        if rows is not None:
            frame = Frame(frame.function, frame.index, frame.values.copy())
        arguments = [frame.values[slot] for slot in edge.sources]
        for slot, argument in zip(edge.parameters, arguments, strict=True):
            frame.values[slot] = argument
        frame.index = edge.target
        if rows is not None:
            strand = Strand(strand.threads, [*strand.frames[:-1], frame]).take(rows)
        self._ready[strand.position].append(strand)

    def _branch(self, strand: Strand, edges: Sequence[Edge], choices: Array) -> None:
        if len(choices) == 1 or choices.min() == choices.max():
            self._follow(strand, edges[choices[0]])
            return
        for number, edge in enumerate(edges):
            if len(rows := np.flatnonzero(choices == number)):
                self._follow(strand, edge, rows)

    def _loop(self, strand: Strand, back_edge: Edge, *, polls: bool) -> None:
        self._iterations += 1
        if polls or self._iterations >= _ITERATIONS_PER_TURN:
            self._iterations = 0
            self._spun |= polls
            strand.frames[-1].index = back_edge.target
            self._suspended.append(strand)
        else:
            self._follow(strand, back_edge)

    def _call(self, strand: Strand, callee: str, arguments: Sequence[Value]) -> None:
        if len(strand.frames) >= MAX_CALL_DEPTH:
            site = strand.frames[-1].function.segments[strand.frames[-1].index + 1].op
            action = f"nests more than {MAX_CALL_DEPTH} calls"
            raise Fault(Finding("trap", self._batch.event(strand.threads.lanes[0], site, action)))
        function = self._batch.function.module.function(callee)
        strand.frames.append(Frame.entering(function, arguments))
        self._ready[strand.position].append(strand)

    def _return(self, strand: Strand, result: Value | None) -> None:
        strand.frames.pop()
        if strand.frames:
            caller = strand.frames[-1]
            assert isinstance(caller.segment.ending, Call)
            caller.values[caller.segment.ending.result] = result
            self._follow(strand, caller.segment.edges[0])
            return
        batch = self._batch
        batch.running -= np.bincount(strand.threads.blocks, minlength=batch.block_count)
        batch.changes += 1
        self._result = result

    def _unfinished(self, strand: Strand, action: str) -> Finding:
        op = strand.frames[-1].segment.op
        return Finding("step-limit", self._batch.event(strand.threads.lanes[0], op, action))

    def _stuck(self, strands: Sequence[Strand]) -> Finding:
        if not self._spun:
            return self._unfinished(strands[0], "is in a loop that never ends")
        events = []
        for strand in strands:
            segment, others = strand.frames[-1].segment, len(strand.threads) - 1
            action = "waits here forever" + (f", as do {others} more threads" if others else "")
            events.append(self._batch.event(strand.threads.lanes[0], segment.op, action))
        return Finding("deadlock", events[0], tuple(events[1:]))


def _merge_by_position(strands: Iterable[Strand]) -> list[Strand]:
    groups = defaultdict(list)
    for strand in strands:
        groups[strand.position].append(strand)
    return [merge(groups[position]) for position in sorted(groups)]
