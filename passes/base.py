"""What a pass is: a frozen dataclass whose fields are its options."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from lowerdeck.passes.options import Configurable, option
from lowerdeck.targets import Target, get_target

if TYPE_CHECKING:
    from lowerdeck import ir

__all__ = ["Pass", "PatternPass", "TargetPass", "option"]


@dataclass(frozen=True)
class Pass(Configurable, ABC):
    """A transformation or a check. The first line of a subclass's docstring is its summary."""

    @abstractmethod
    def run(self, module: ir.Operation) -> None:
        """Changes `module` in place: the whole module, or the op that the pass is nested on.

        The context and location of `module` are current. Refuse with `raise ir.error(...)`.
        """


class PatternPass(Pass):
    """A pass that applies one set of rewrite patterns."""

    greedy: ClassVar[bool] = False
    """Whether to repeat until nothing matches; see `ir.apply_patterns`."""

    @abstractmethod
    def populate(self, patterns: ir.PatternSet) -> None: ...

    def run(self, module: ir.Operation) -> None:
        from lowerdeck import ir

        ir.apply_patterns(module, self.populate, greedily=self.greedy)


@dataclass(frozen=True)
class TargetPass(Pass):
    """A pass whose result depends on the chip."""

    chip: str = option("sm_90", "The chip to compile for.")

    def __post_init__(self) -> None:
        get_target(self.chip)

    @property
    def target(self) -> Target:
        return get_target(self.chip)
