"""A model of the time that a schedule takes, in cycles of one unit.

It only has to rank schedules. Its figures were fitted on an H100, and stand in for other chips.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, prod

from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.contraction.copies.base import CopyEngine
from lowerdeck.passes.contraction.product import CHUNK_BYTES, Product, Side
from lowerdeck.passes.contraction.schedule import Schedule
from lowerdeck.passes.contraction.tiling import Tiling

_SPLITS = (2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128)

_CACHE_BYTES_PER_CYCLE = 56
_MEMORY_BYTES_PER_CYCLE = 13
_LINE_BYTES, _SECTOR_BYTES = 128, 32
_FRAGMENT_COST = 24
"""Feeding the instruction one row or column costs as much as so many results."""
_RESULTS_PER_CYCLE = 8
_TILE_CYCLES = 500
_CLUSTER_CYCLES = 3500
_SECOND_KERNEL_CYCLES = 6000


def estimates(engine: CopyEngine, may_split: bool) -> Iterator[tuple[float, Schedule]]:
    """The cycles of the engine's schedule, and of its split forms if it leaves units idle."""
    instruction = engine.instruction
    product, schedule, units = instruction.product, instruction.schedule, instruction.target.units
    tiling = Tiling(product, schedule, list(map(Index, product.nominal_sizes)))
    tiles, steps = tiling.count.raw // schedule.splits, tiling.depth.tiles.raw
    results = schedule.tile_m * schedule.tile_n
    step, tile = _step_cycles(engine), results / _RESULTS_PER_CYCLE + _TILE_CYCLES
    bandwidth = _MEMORY_BYTES_PER_CYCLE * units
    reading = _operand_bytes(product) / bandwidth

    may_split &= product.is_static and tiles < units
    splits = [parts for parts in _SPLITS if may_split and parts <= steps]
    for parts in (schedule.splits, *splits):
        waves = _waves(tiles * parts / units, product.is_static)
        cycles = _overlapped(waves * (ceil(steps / parts) * step + tile), reading)
        if schedule.cluster > 1:
            cycles = cycles * _cluster_slowdown(product, tiling) + _CLUSTER_CYCLES
        if parts > 1:
            partial_sums = parts * tiles * results * element_bytes(product.problem.accumulator)
            cycles += _SECOND_KERNEL_CYCLES + partial_sums / bandwidth
        yield cycles, schedule if parts == schedule.splits else replace(schedule, splits=parts)


def _cluster_slowdown(product: Product, tiling: Tiling) -> float:
    """A second block that has no rows holds the first back, since TMA is slow to make zeros."""
    if tiling.rows.tiles == 1:
        return 1.5
    return 1 if product.is_static else 1.1


def _waves(tiles_per_unit: float, is_exact: bool) -> float:
    """A last wave that leaves units idle runs faster than a full one, but not in proportion."""
    whole = ceil(tiles_per_unit) if is_exact else tiles_per_unit
    return max((whole + tiles_per_unit) / 2, 1)


def _step_cycles(engine: CopyEngine) -> float:
    instruction = engine.instruction
    product, schedule = instruction.product, instruction.schedule
    m, n, k = schedule.tile_m, schedule.tile_n, schedule.tile_k
    rate = instruction.rate / 2 if product.is_tf32 else instruction.rate
    arithmetic = (m * n + _FRAGMENT_COST * (m + n)) * k / rate
    rows = (
        m * _traffic(product, product.lhs) + n * _traffic(product, product.rhs) / schedule.cluster
    )
    copying = rows * k * product.element_bytes / _CACHE_BYTES_PER_CYCLE
    return _overlapped(arithmetic, copying) * engine.slowdown


def _overlapped(first: float, second: float) -> float:
    """The longer of two times, and a little more where they are close."""
    return float((first**6 + second**6) ** (1 / 6))


def _operand_bytes(product: Product) -> int:
    sizes = product.nominal_sizes
    return product.element_bytes * sum(
        prod(1 + sum((sizes[n] - 1) * by for n, by in index.items()) for index in operand.indices)
        for operand in (product.lhs.operand, product.rhs.operand)
    )


def _traffic(product: Product, side: Side) -> float:
    """How much more the cache works on rows that straddle its lines, or even its sectors."""
    length = Index(product.problem.sizes[side.along]).static
    pitch = CHUNK_BYTES * (1 if length is None else ceil(length / product.chunk))
    return 1.0 if pitch % _LINE_BYTES == 0 else 1.3 if pitch % _SECTOR_BYTES == 0 else 1.8
