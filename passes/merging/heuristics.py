"""Chooses what to merge.

A thread that moves a few bytes cannot keep memory busy, and the chip starts blocks only so fast.
Merging gives each thread about one widest access of each array, and lets threads share the loads
that they have in common. It costs parallelism, so each plan has a least launch size.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

from lowerdeck.analysis.indexing.forms import power_of_two_in
from lowerdeck.analysis.lane_variance import BLOCK_AXES, block_axis
from lowerdeck.analysis.memory_spaces import byte_size
from lowerdeck.passes.merging.plan import ONES, MergePlan, dim3
from lowerdeck.passes.merging.strided_loops import StridedLoop, strided_loops
from lowerdeck.passes.merging.survey import Survey
from lowerdeck.passes.merging.traffic import Traffic
from lowerdeck.runtime.spec import Dim3, Precondition
from lowerdeck.targets import KIB, Target

_BLOCK_THREADS = 256
_SMALLEST_BLOCK = 64
_TILE = 4
"""Each side of the outputs that a thread computes where loads are shared along two axes."""
_MAX_LANES = 16
_MAX_OPS = 1024
"""Lanes times ops. It bounds both compile time and registers."""
_PRIVATE_BYTES = 128
_BYTES_PER_THREAD = 32
_SHARED_BYTES = 48 * KIB
_COALESCED_THREADS = 32
_TRANSPOSING_WIDTH = 8
"""A transpose needs subgroups that are both wide and high."""


class Choice(NamedTuple):
    plan: MergePlan
    advice: tuple[Precondition, ...] = ()
    """How large a launch must be for the plan to pay."""


class Heuristics:
    def __init__(self, survey: Survey, target: Target) -> None:
        self._survey, self._target = survey, target
        self._traffic = Traffic(survey, target.max_access_bytes)
        self._private_bytes = sum(byte_size(item.type) or 0 for item in survey.private_buffers)
        room = min(_MAX_OPS // len(survey.ops), _PRIVATE_BYTES // max(self._private_bytes, 1))
        self._max_lanes = min(_MAX_LANES, _floor_power_of_two(room))

    def objection(self) -> str | None:
        """Why no merge would pay."""
        if self._traffic.reads_again:
            return "a loop reads again what another has read, and more rows would not stay cached"
        # Buffers that fit only by sharing bytes need the control flow that lets them.
        if self._shared_bytes(ONES) > self._target.max_shared_bytes - 2 * KIB:
            return "its workgroup memory is close to the limit"
        if 2 * self._private_bytes > _PRIVATE_BYTES:
            return "copies of its private memory would not stay in registers"
        if self._max_lanes == 1:
            return "it is too long"
        if self._survey.cooperates and self._traffic.has_long_loop:
            found = strided_loops(self._survey, self._target.max_access_bytes)
            if any(isinstance(loop, StridedLoop) for loop in found):
                return "its loop can be vectorised with all the threads kept"
        return None

    def choose(self, *, aligned: bool) -> Choice | None:
        """`aligned` says whether neighbouring threads' accesses will combine into vectors."""
        survey = self._survey
        if not self._traffic.has_long_loop:
            aligned &= self._traffic.suits_neighbours
        plan = self._cooperative(aligned) if survey.cooperates else self._independent(aligned)
        return Choice(plan, tuple(self._advice(plan))) if plan.lanes > 1 else None

    def _advice(self, plan: MergePlan) -> Iterator[Precondition]:
        survey = self._survey
        if self._traffic.shares_loads_along_two_axes:
            # A merged block runs for long, so there must be nearly one for each unit. With tiles
            # in workgroup memory it gains more, and half as many will do.
            threads = prod(survey.block) if survey.block and survey.cooperates else _BLOCK_THREADS
            share = 0.48 if survey.cooperates else 0.8
            per_unit = int(min(plan.lanes, _MAX_LANES) * threads * share)
        elif self._traffic.has_long_loop:
            per_unit = plan.lanes * 3 * _SMALLEST_BLOCK
        else:
            per_unit = self._target.max_threads_per_unit
        yield Precondition("threads", "pays_from", per_unit * self._target.units)
        for axis, blocks in enumerate(plan.grid_divisor(survey.block_multiple)):
            if blocks > 1:  # In a narrower grid most lanes would have nothing to do.
                yield Precondition("grid", "pays_from", blocks // 2 + 1, axis=axis)

    def _independent(self, aligned: bool) -> MergePlan:
        """For threads that never meet, which may be launched in blocks of any shape."""
        wide, high = self._traffic.width(0), 1
        transposes = self._traffic.width(1) > 1 and not self._traffic.has_long_loop
        most, adjacent = self._max_lanes, aligned
        if self._traffic.shares_loads_along_two_axes:
            wide, high, most = _TILE, 2 * _TILE if aligned else _TILE, 2 * most
        elif self._traffic.has_long_loop:
            wide = min(wide, 8) if aligned else 1
        elif transposes and wide == 1:
            # The author took x for the row. Scalar stores would only be scattered further.
            high = self._traffic.width(1) if aligned else 1
        elif transposes:
            wide, high = (
                (min(wide, _TILE), min(self._traffic.width(1), _TILE)) if aligned else (8, 1)
            )
        elif self._traffic.reads_neighbouring_rows:
            (wide, high), adjacent = self._stencil_tile(wide, aligned), True
        else:
            least = _TILE if self._traffic.is_irregular and len(self._traffic.moves) <= 4 else 1
            wide = max(wide if aligned else min(wide, 8), least)
        while wide * high > most:
            wide, high = (wide, high // 2) if high > 1 else (wide // 2, high)
        plan = MergePlan(threads=(wide, high, 1), one_path=self._traffic.has_borders)
        if not adjacent and wide > 1:
            least = _TRANSPOSING_WIDTH // 2 if transposes else _COALESCED_THREADS
            plan = replace(plan, spacing=self._spacing(wide, least))
        return replace(plan, packing=self._packing(plan, transposes))

    def _stencil_tile(self, width: int, aligned: bool) -> tuple[int, int]:
        """Unaligned neighbours along x coalesce badly, which pays only if they share many taps."""
        if aligned and width > 1:
            return min(width, _TILE), _TILE if width > _TILE else 2
        accesses = sum(self._traffic.repeats(access) or 1 for access in self._traffic.moves)
        if accesses > 9 and width > 1:
            wide = min(width // 2, _TILE)
            return wide, 8 // wide
        return 1, 8 if accesses <= 6 else _TILE

    def _spacing(self, lanes: int, least: int) -> int:
        """As narrow as keeps `least` neighbours' accesses side by side."""
        spacing = self._survey.block_multiple[0]
        while lanes > 1 and spacing % (2 * least) == 0:
            spacing, lanes = spacing // 2, lanes // 2
        return spacing

    def _packing(self, plan: MergePlan, transposes: bool) -> Dim3:
        within = plan.block_divisor(self._survey.block_multiple)
        if (block := self._survey.block) is None:
            return within
        rest = [size // part for size, part in zip(block, within, strict=True)]
        threads = _BLOCK_THREADS // (2 if plan.lanes > _MAX_LANES else 1)
        spare = _floor_power_of_two(threads // prod(rest))
        if block[1] == 1 and plan.threads[1] == 1:
            return (spare, 1, 1)
        if transposes:
            width = _TRANSPOSING_WIDTH if plan.spacing == 1 else plan.spacing
        elif self._traffic.shares_loads_along_two_axes:
            width = 16
        else:  # Unaligned rows waste part of a cache line at each end of a block.
            width = _COALESCED_THREADS * (4 if plan.threads[0] == 1 else 1)
        wide = min(spare, _floor_power_of_two(width // rest[0]))
        return (wide, spare // wide, 1)

    def _cooperative(self, aligned: bool) -> MergePlan:
        survey = self._survey
        if self._traffic.shares_loads_along_two_axes:
            return self._fitted(MergePlan(blocks=(_TILE, _TILE, 1)))
        plan, long_loop = MergePlan(), self._traffic.has_long_loop
        if aligned if long_loop else not (survey.buffers or survey.sees_subgroups):
            room = prod(survey.block) // _SMALLEST_BLOCK if survey.block else _TILE
            wide = min(self._traffic.width(0), _floor_power_of_two(room), self._max_lanes)
            wide = power_of_two_in(survey.block_multiple[0], wide)
            if aligned:
                plan = MergePlan(threads=(wide, 1, 1))
            elif survey.block and survey.block[0] // wide % _COALESCED_THREADS == 0:
                plan = MergePlan(threads=(wide, 1, 1), spacing=survey.block[0] // wide)
        if long_loop or not self._traffic.loaded_bytes:
            return plan
        wanted = _floor_power_of_two(_BYTES_PER_THREAD // (self._traffic.loaded_bytes * plan.lanes))
        if self._traffic.contends:  # Merged blocks make one update between them.
            wanted = _MAX_LANES
        if survey.buffers and all(
            self._traffic.varies(a, block_axis(1)) for a in self._traffic.moves
        ):
            # Neighbouring tiles complete each other's cache lines, along both axes.
            high = _TILE if wanted > 2 else 2
            return self._fitted(replace(plan, blocks=(max(2 * wanted // high, 1), high, 1)))
        return self._fitted(replace(plan, blocks=(min(wanted, 8), 1, 1)))

    def _fitted(self, plan: MergePlan) -> MergePlan:
        """`plan` with fewer blocks, until their workgroup memory and code are small enough."""
        limit = min(_SHARED_BYTES, self._target.max_shared_bytes)
        while plan.blocks != ONES:
            if plan.lanes <= self._max_lanes and self._shared_bytes(plan.blocks) <= limit:
                break
            largest = plan.blocks.index(max(plan.blocks))
            halved = (size // 2 if a == largest else size for a, size in enumerate(plan.blocks))
            plan = replace(plan, blocks=dim3(halved))
        return plan

    def _shared_bytes(self, blocks: Dim3) -> int:
        total = 0
        for buffer in self._survey.buffers:
            axes = self._survey.variance.of(*buffer.values) & BLOCK_AXES
            total += (buffer.size or 0) * prod(blocks[a] for a in range(3) if axes & block_axis(a))
        return total


def _floor_power_of_two(number: int) -> int:
    return 1 << max(number.bit_length() - 1, 0)
