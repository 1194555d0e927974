"""Threads that stand at the same instruction, with their values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowerdeck.simulator.batch import Threads
from lowerdeck.simulator.decode import Function
from lowerdeck.simulator.segments import Call, Segment
from lowerdeck.simulator.values import Array, concatenate, leaves, take

Position = tuple[int, ...]
"""The segment of each call under way. Earlier positions compare lower."""


@dataclass(slots=True)
class Frame:
    function: Function
    index: int
    values: list[Any]

    @classmethod
    def entering(cls, function: Function, arguments: Sequence[Any]) -> Frame:
        values = function.initial_values.copy()
        for slot, argument in zip(function.parameters, arguments, strict=True):
            values[slot] = argument
        return cls(function, 0, values)

    @property
    def segment(self) -> Segment:
        return self.function.segments[self.index]

    def emptied(self) -> Frame:
        return Frame(self.function, self.index, self.function.initial_values.copy())


@dataclass(slots=True)
class Strand:
    threads: Threads
    """In the order of their lanes."""
    frames: list[Frame]

    @property
    def position(self) -> Position:
        return tuple([frame.index for frame in self.frames])

    def live_slots(self) -> list[Sequence[int]]:
        """For each frame."""
        saved: list[Sequence[int]] = []
        for frame in self.frames[:-1]:
            call, continuation = frame.segment.ending, frame.function.segments[frame.index + 1]
            assert isinstance(call, Call)
            saved.append([slot for slot in continuation.live if slot != call.result])
        return [*saved, self.frames[-1].segment.live]

    def take(self, rows: Array) -> Strand:
        frames = [frame.emptied() for frame in self.frames]
        for frame, source, slots in zip(frames, self.frames, self.live_slots(), strict=True):
            for slot in slots:
                frame.values[slot] = take(source.values[slot], rows)
        return Strand(Threads(self.threads.batch, self.threads.lanes[rows]), frames)

    def fingerprint(self, relevant: set[int]) -> int:
        """Equal for strands of the same threads, at the same place, with the same such slots."""
        arrays = [self.threads.lanes]
        for frame, slots in zip(self.frames, self.live_slots(), strict=True):
            arrays += [leaf for s in slots if s in relevant for leaf in leaves(frame.values[s])]
        return hash((self.position, *(array.tobytes() for array in arrays)))


def merge(strands: Sequence[Strand]) -> Strand:
    """Join strands that have the same position."""
    first = strands[0]
    if len(strands) == 1:
        return first
    lanes = np.concatenate([strand.threads.lanes for strand in strands])
    order = np.argsort(lanes, kind="stable")
    counts = [len(strand.threads) for strand in strands]
    frames = [frame.emptied() for frame in first.frames]
    for depth, slots in enumerate(first.live_slots()):
        for slot in slots:
            parts = [strand.frames[depth].values[slot] for strand in strands]
            frames[depth].values[slot] = concatenate(parts, counts, order)
    return Strand(Threads(first.threads.batch, lanes[order]), frames)
