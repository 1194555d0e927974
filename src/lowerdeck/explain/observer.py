"""Watches a compilation, and notes what only the IR between two passes can tell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.control_flow import lookup
from lowerdeck.errors import Diagnostic
from lowerdeck.explain.report import Section
from lowerdeck.explain.sections.accesses import describe_accesses
from lowerdeck.explain.sections.memory import describe_memory
from lowerdeck.explain.sections.remarks import Remark
from lowerdeck.explain.sections.schedule import describe_schedule
from lowerdeck.files import Source
from lowerdeck.passes.convert_to_dynamic_shared_memory import ConvertToDynamicSharedMemory
from lowerdeck.passes.shared_memory import launches
from lowerdeck.pipelines.pipeline import Step
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.runtime.spec import Dim3
from lowerdeck.targets import Target


@dataclass(frozen=True)
class HostLaunch:
    """What is constant in the host's launch of a kernel."""

    block: Dim3 | None = None
    dynamic_shared_bytes: int = 0


class Observer:
    """A pipeline hook. It knows an entry by its place in the module, since a late pass renames."""

    def __init__(self, source: Source, target: Target) -> None:
        self.remarks: dict[Remark, None] = {}
        self._target = target
        legalize = lowering_for(target.chip).stage("legalize")
        self._first_after_optimization: Step | None = legalize.steps[0]
        self._lines = {name: text.encode().split(b"\n") for name, text in source.texts.items()}
        self._sections: defaultdict[int, list[Section | None]] = defaultdict(list)
        self._launches: dict[int, HostLaunch] = {}
        self._places: dict[tuple[str, str], int] = {}

    def sections(self, module: str, symbol: str) -> list[Section | None]:
        return self._sections[self._places[module, symbol]]

    def host_launch(self, module: str, symbol: str) -> HostLaunch:
        return self._launches.get(self._places[module, symbol], HostLaunch())

    @contextmanager
    def __call__(self, step: Step, module: ir.Operation) -> Iterator[None]:
        if step == self._first_after_optimization:
            self._first_after_optimization = None  # The same pass may run again later.
            self._describe(module, describe_schedule)
            self._describe(module, partial(describe_accesses, target=self._target))
        if isinstance(step.pass_, ConvertToDynamicSharedMemory):
            self._describe(module, partial(describe_memory, target=self._target, lines=self._lines))
            self._read_launches(module)
        with ir.collect_diagnostics() as said:
            yield
        self.remarks.update(dict.fromkeys(_remark(step, diagnostic) for diagnostic in said))
        self._places = {
            (ir.symbol_name(kernel.parent), ir.symbol_name(kernel)): place
            for place, kernel in enumerate(ir.kernels(module))
        }

    def _describe(
        self, module: ir.Operation, describe: Callable[[ir.Operation], Section | None]
    ) -> None:
        for place, kernel in enumerate(ir.kernels(module)):
            self._sections[place].append(describe(kernel))

    def _read_launches(self, module: ir.Operation) -> None:
        places = {kernel: place for place, kernel in enumerate(ir.kernels(module))}
        for launch in ir.find(module, "gpu.launch_func"):
            if (kernel := lookup(launch, "kernel")) in places:
                self._launches.setdefault(places[kernel], _host_launch(launch))


def _remark(step: Step, diagnostic: Diagnostic) -> Remark:
    notes = [
        f"line {note.location.line}: {note.message}" if note.location else note.message
        for note in diagnostic.notes
    ]
    return Remark(step.name, diagnostic.location, "; ".join([diagnostic.message, *notes]))


def _host_launch(launch: ir.Operation) -> HostLaunch:
    first = ir.attribute(launch, "operandSegmentSizes")[0] + 3
    x, y, z = map(ir.constant_int, launch.operands[first : first + 3])
    size = launches.dynamic_size(launch)
    total = None if size is None else ir.constant_int(size)
    own = 0 if total is None else total - launches.planned_bytes(launch)
    return HostLaunch((x, y, z) if x and y and z else None, own)
