"""The stages that both vendors' pipelines are built from, and their options."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace

from lowerdeck.errors import UsageError, unknown_name
from lowerdeck.passes.base import TargetPass, option
from lowerdeck.pipelines.pipeline import Pipeline, Step
from lowerdeck.pipelines.recipe import Recipe
from lowerdeck.targets import Target, get_target

STAGES = ("front", "prepare", "optimize", "legalize", "matrix", "memory", "convert")
"""Each is the function of that name in the module of that name under `stages`."""


@dataclass(frozen=True)
class LoweringOptions(Recipe):
    """The options of the lowering. Each vendor's pipeline gives it a name and a default chip."""

    chip: str = option("", "The chip to compile for.")
    opt_level: int = option(
        2, "0 only lowers, 1 optimises the general entry, 2 adds specialised entries."
    )
    bare_pointers: bool = option(False, "Pass each memref argument as one pointer.")
    schedule: str = option("", "Overrides for the schedules of linalg ops.")
    passes: str = option("", "Your own passes, as pipeline text, to run before `optimize`.")
    first_stage: str = option(STAGES[0], f"The stage to start at: {', '.join(STAGES)}.")
    last_stage: str = option(STAGES[-1], "The stage to stop after.")

    def __post_init__(self) -> None:
        if self.target.pipeline != self.name:
            raise UsageError(f"{self.name} cannot target {self.chip}; use {self.target.pipeline}")
        if self.opt_level not in (0, 1, 2):
            raise UsageError(f"the optimisation level is 0, 1 or 2, not {self.opt_level!r}")
        for stage in (self.first_stage, self.last_stage):
            if stage not in STAGES:
                raise UsageError(unknown_name("stage", stage, STAGES))

    @property
    def target(self) -> Target:
        return get_target(self.chip)

    def stage(self, name: str) -> Pipeline:
        module = importlib.import_module(f"lowerdeck.pipelines.stages.{name}")
        pipeline: Pipeline = getattr(module, name)(self)
        if name == "optimize" and self.passes:
            own = tuple(map(self._for_this_chip, Pipeline.parse(self.passes)))
            return Pipeline.of(Pipeline(own), pipeline)
        return pipeline

    def _for_this_chip(self, step: Step) -> Step:
        if isinstance(step.pass_, TargetPass):
            return replace(step, pass_=replace(step.pass_, chip=self.chip))
        return step

    def build(self) -> Pipeline:
        chosen = STAGES[STAGES.index(self.first_stage) : STAGES.index(self.last_stage) + 1]
        return Pipeline.of(*map(self.stage, chosen))
