"""The place in host code where a nest is launched, and how threads find their position in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index, IndexLike, delinearize, product
from lowerdeck.passes.codegen.kernel import DeviceModule, Kernel
from lowerdeck.passes.linalg.expr import Loop
from lowerdeck.passes.linalg.schedules import Schedule, Serial
from lowerdeck.targets import Target


@dataclass(frozen=True)
class Site:
    module: DeviceModule
    target: Target
    function: str

    def kernel(
        self, schedule: Schedule, blocks: Index, shares: IndexLike = 1
    ) -> AbstractContextManager[Kernel]:
        return self.module.kernel(
            f"{self.function}_{schedule.name}",
            grid=[blocks, shares],
            block=[schedule.threads],
            schedule=str(schedule),
            final=not isinstance(schedule, Serial),
        )


class Space:
    """Some loops flattened into one, whose last advances by `width` at each step."""

    def __init__(self, loops: Sequence[Loop], width: int = 1, kernel: Kernel | None = None) -> None:
        """The sizes are those inside `kernel`, or else in host code."""
        self._loops, self._width = loops, width
        self._sizes = [kernel.index(loop.size) if kernel else loop.size for loop in loops]
        if loops:
            self._sizes[-1] //= width
        self.size = product(self._sizes)

    def position(self, step: Index) -> dict[Loop, Index]:
        coordinates = delinearize(step, self._sizes)
        if coordinates:
            coordinates[-1] *= self._width
        return dict(zip(self._loops, coordinates, strict=True))


def is_multiple(size: Index, factor: int) -> bool:
    return size.static is not None and size.static % factor == 0


def if_below(step: Index, limit: Index, needed: bool, body: Callable[[], None]) -> None:
    """Builds `body`, under the condition `step < limit` if that is `needed`."""
    if needed:
        build.if_(step.below(limit), body)
    else:
        body()
