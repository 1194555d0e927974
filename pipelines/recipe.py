"""A named pipeline, declared like a pass."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from lowerdeck.passes.options import Configurable
from lowerdeck.pipelines.pipeline import Pipeline


@dataclass(frozen=True)
class Recipe(Configurable, ABC):
    """A frozen dataclass whose fields are the options of the pipeline that it builds."""

    @abstractmethod
    def build(self) -> Pipeline: ...
