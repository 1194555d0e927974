"""Compiles a source and gathers its report."""

from __future__ import annotations

import os
from collections.abc import Iterable
from math import prod
from typing import Any, cast

from lowerdeck import ir
from lowerdeck.driver.compiler import compile
from lowerdeck.driver.lowered_code import LoweredCode
from lowerdeck.errors import MissingDependencyError, UsageError
from lowerdeck.explain.observer import HostLaunch, Observer
from lowerdeck.explain.report import EntryReport, KernelReport, Report, Section
from lowerdeck.explain.sections.conditions import describe_conditions
from lowerdeck.explain.sections.occupancy import estimate_occupancy
from lowerdeck.explain.sections.registers import Registers
from lowerdeck.explain.sections.remarks import Remarks
from lowerdeck.files import Source
from lowerdeck.runtime.program import Program
from lowerdeck.runtime.spec import Dim3, Entry, KernelSpec
from lowerdeck.targets import Target, get_target

_ASSUMED_BLOCK = (256, 1, 1)


def explain(
    source: Source | str | os.PathLike[str] | ir.Module,
    target: str = "sm_90",
    *,
    block: Dim3 | None = None,
    dynamic_shared_bytes: int | None = None,
    **options: Any,
) -> Report:
    """Compiles as `lowerdeck.compile` does with `options`, and reports on every entry.

    Occupancy is for `block` and `dynamic_shared_bytes`, which default to what the source says.
    """
    source, chip = Source.of(source), get_target(target)
    if block is not None and not 0 < prod(block) <= chip.max_threads_per_block:
        raise UsageError(f"a block has 1 to {chip.max_threads_per_block} threads on {target}")
    observer = Observer(source, chip)
    program = compile(source, target, hooks=[observer], **options)
    registers = _registers(program)

    def describe(kernel: KernelSpec) -> KernelReport:
        general = kernel.entries[-1]
        written = observer.host_launch(kernel.module, general.symbol)
        launch = HostLaunch(
            block or kernel.known_block or written.block,
            written.dynamic_shared_bytes if dynamic_shared_bytes is None else dynamic_shared_bytes,
        )
        entries = []
        for entry in kernel.entries:
            sections = [
                describe_conditions(kernel, entry) if entry.preconditions else None,
                *observer.sections(kernel.module, entry.symbol),
                registers[entry.symbol],
                _occupancy(chip, entry, launch, registers[entry.symbol]),
            ]
            entries.append(EntryReport(entry.symbol, entry != general, _by_key(sections)))
        return KernelReport(kernel.name, kernel.module, general.shared_bytes, entries)

    remarks = Remarks(list(observer.remarks)) if observer.remarks else None
    return Report(source.name, target, list(map(describe, program.specs)), _by_key([remarks]))


def _occupancy(target: Target, entry: Entry, launch: HostLaunch, used: Registers) -> Section | None:
    """None for an entry that merges more threads than the block has, and so is never chosen."""
    _, block = entry.remap(target.max_grid, launch.block or _ASSUMED_BLOCK)
    if 0 in block:
        return None
    shared_bytes = entry.shared_bytes + launch.dynamic_shared_bytes
    assumed = launch.block is None
    return estimate_occupancy(target, prod(block), used.registers, shared_bytes, assumed=assumed)


def _by_key(sections: Iterable[Section | None]) -> dict[str, Section]:
    return {section.key: section for section in sections if section is not None}


def _registers(program: Program) -> dict[str, Registers]:
    """Without `ptxas`, the rest of the report is still worth having."""
    symbols = [entry.symbol for kernel in program.specs for entry in kernel.entries]
    try:
        resources = cast(LoweredCode, program.code).resources if symbols else {}
    except MissingDependencyError as missing:
        return dict.fromkeys(symbols, Registers(unavailable=str(missing)))
    return {
        symbol: Registers(
            used.registers, used.scalar_registers, used.spill_bytes, used.private_bytes
        )
        for symbol, used in resources.items()
    }
