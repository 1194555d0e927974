"""Chooses a contraction's schedule: the one that a simple model of the chip finds fastest."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import ceil, prod
from typing import Any

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.errors import UsageError, unknown_name
from lowerdeck.passes.contraction.copies import ENGINES
from lowerdeck.passes.contraction.copies.base import CopyEngine
from lowerdeck.passes.contraction.cost import estimates
from lowerdeck.passes.contraction.epilogue import staging_size
from lowerdeck.passes.contraction.instructions import INSTRUCTIONS
from lowerdeck.passes.contraction.problem import Contraction
from lowerdeck.passes.contraction.product import SCALES, Product
from lowerdeck.passes.contraction.schedule import Schedule
from lowerdeck.targets import TARGETS, Target

_MOST_STAGES = 16
_SCHEDULERS = 4
"""Of a unit. Each has its share of the registers, and of a block's subgroups."""
_BAND_ROWS = 2048
_SPARE_SHARED_BYTES = 1024
"""For mbarriers, and for the gaps that alignment leaves."""
_WORTH_A_WARNING = 2**30
"""The multiply-adds from which the matrix instruction, and not the launch, sets the time."""


def choose_schedule(
    problem: Contraction, target: Target, overrides: Mapping[str, str]
) -> list[CopyEngine] | None:
    """The best schedule that has the options in `overrides`; None if `problem` is no product.

    With dynamic sizes, schedules with ever finer tiles may follow it.
    """
    fixed = _parse(overrides)
    product = Product.of(problem, target, fixed.get("tf32", False))
    if product is None or not any(kind.supports(target, product) for kind in INSTRUCTIONS.values()):
        return None
    if "instruction" not in fixed and prod(product.nominal_sizes) >= _WORTH_A_WARNING:
        _warn_of_a_faster_variant(target, product)
    engines: list[CopyEngine] = []
    for scale in [product.scale] if product.is_static else SCALES:
        engine = _fastest(target, replace(product, scale=scale), fixed)
        if not engines or _tile_size(engine) < _tile_size(engines[-1]):
            engines.append(engine)
    return engines


def _warn_of_a_faster_variant(target: Target, product: Product) -> None:
    """A chip's `a` target runs on the same cards. It gives up only running on later ones."""
    variant = TARGETS.get(f"{target.chip}a", target)
    ours, theirs = _best_instruction(target, product), _best_instruction(variant, product)
    if ours != theirs:
        ir.warning(
            product.problem.location,
            f"this product is faster with the target {variant.chip}, which has {theirs} "
            f"and runs on every {target.chip} GPU",
        )


def _best_instruction(target: Target, product: Product) -> str:
    return next(name for name, kind in INSTRUCTIONS.items() if kind.supports(target, product))


def _tile_size(engine: CopyEngine) -> int:
    return engine.instruction.schedule.tile_m * engine.instruction.schedule.tile_n


def _fastest(target: Target, product: Product, fixed: dict[str, Any]) -> CopyEngine:
    candidates = [(_obstacle(engine), engine) for engine in _candidates(target, product, fixed)]
    usable = [engine for obstacle, engine in candidates if obstacle is None]
    if not usable:
        reason = candidates[0][0]
        raise UsageError(f"no schedule for {product.problem.name} on {target.chip} fits: {reason}")

    may_split = "splits" not in fixed
    timed = [pair for engine in usable for pair in estimates(engine, may_split)]
    return _engine_for(target, product, min(timed, key=lambda pair: pair[0])[1])


def _engine_for(target: Target, product: Product, schedule: Schedule) -> CopyEngine:
    return ENGINES[schedule.copies](INSTRUCTIONS[schedule.instruction](target, product, schedule))


def _parse(overrides: Mapping[str, str]) -> dict[str, Any]:
    options = {option.flag: option for option in Schedule.options()}
    kinds = {"instruction": INSTRUCTIONS.keys(), "copies": ENGINES.keys()}
    fixed = {}
    for flag, text in overrides.items():
        if flag not in options:
            raise UsageError(f"{Schedule.name}: {unknown_name('option', flag, options)}")
        if flag in kinds and text not in kinds[flag]:
            raise UsageError(f"{Schedule.name}: {unknown_name(flag, text, kinds[flag])}")
        value = options[flag].parse(text)
        if type(value) is int and not 0 < value < 2**16:
            raise UsageError(f"{Schedule.name}: {flag} must be from 1 to 65535, not {value}")
        fixed[options[flag].field] = value
    return fixed


def _candidates(target: Target, product: Product, fixed: dict[str, Any]) -> Iterator[CopyEngine]:
    kind = INSTRUCTIONS[fixed.get("instruction") or _best_instruction(target, product)]
    engines = [name for name, engine in ENGINES.items() if engine.is_on(target)]
    shapes = [shape._asdict() for shape in kind.shapes(target, product)]
    # The shapes that agree best with the overrides come first, to explain a refusal.
    shapes.sort(key=lambda shape: sum(fixed.get(key, size) != size for key, size in shape.items()))
    copiers = [(name, cluster) for name in engines for cluster in ENGINES[name].clusters]
    for shape, (copies, cluster), row_bytes in itertools.product(shapes, copiers, kind.row_bytes):
        defaults: dict[str, Any] = {
            "instruction": kind.name,
            "copies": copies,
            "tile_k": row_bytes // product.element_bytes,
            "stages": 1,
            "splits": 1,
            "band": max(_BAND_ROWS // (shape | fixed)["tile_m"], 1),
            "blocks": target.units,
            "cluster": cluster,
        }
        engine = _engine_for(target, product, Schedule(**defaults | shape | fixed))
        yield engine if "stages" in fixed else _with_stages_that_fit(engine)


def _with_stages_that_fit(engine: CopyEngine) -> CopyEngine:
    instruction = engine.instruction
    if instruction.obstacle():
        return engine
    target, schedule = instruction.target, instruction.schedule
    room = (target.max_shared_bytes - _shared_bytes(engine)) // _stage_bytes(engine)
    stages = max(min(schedule.stages + room, engine.most_stages), engine.fewest_stages)
    return _engine_for(target, instruction.product, replace(schedule, stages=stages))


def _stage_bytes(engine: CopyEngine) -> int:
    instruction = engine.instruction
    return sum(layout.size for layout in instruction.layouts) * instruction.product.element_bytes


def _shared_bytes(engine: CopyEngine) -> int:
    instruction = engine.instruction
    staging = staging_size(instruction) * element_bytes(instruction.product.problem.accumulator)
    return instruction.schedule.stages * _stage_bytes(engine) + staging + _SPARE_SHARED_BYTES


def _obstacle(engine: CopyEngine) -> str | None:
    instruction = engine.instruction
    target, product, schedule = instruction.target, instruction.product, instruction.schedule
    if not instruction.supports(target, product):
        types = f"{product.problem.element} into {product.problem.accumulator}"
        return f"it has no {instruction.name} that multiplies {types}"
    if not engine.is_on(target):
        return f"it has no {engine.name} copies"
    if schedule.cluster not in engine.clusters:
        return f"with {engine.name} copies, cluster is {' or '.join(map(str, engine.clusters))}"
    if reason := instruction.obstacle() or engine.obstacle():
        return reason
    if not engine.fewest_stages <= schedule.stages <= _MOST_STAGES:
        return f"stages must be from {engine.fewest_stages} to {_MOST_STAGES}"
    if engine.threads > target.max_threads_per_block:
        return f"a block would have {engine.threads} threads"
    if (needed := _shared_bytes(engine)) > target.max_shared_bytes:
        return f"it needs {needed} bytes of workgroup memory, of {target.max_shared_bytes}"
    words = ceil(element_bytes(product.problem.accumulator) / 4)
    sums = schedule.tile_m * schedule.tile_n * words // instruction.threads
    per_scheduler = ceil(engine.threads / (_SCHEDULERS * target.subgroup_size))
    registers = target.registers_per_unit // (per_scheduler * _SCHEDULERS * target.subgroup_size)
    if sums + instruction.working_registers > min(registers, target.max_registers):
        return f"a thread's {sums} registers of sums leave it too few others"
    return None
