"""Holds each lowering of a generated kernel against its model."""

import random
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from generated.kernel import PLACEMENTS
from generated.semantics import as_unsigned

import lowerdeck
from lowerdeck import ir
from lowerdeck.driver.compiler import program_from
from lowerdeck.passes.specialize_kernels import SpecializeKernels
from lowerdeck.pipelines.vendors import lowering_for
from lowerdeck.simulator.check.checker import check
from lowerdeck.targets import get_target

CHIPS = ("sm_90", "gfx942", "gfx1100")

_THREAD_PLANS = ((2,), (4,), (3,), (8,), (2, 2), (1, 4), (4, 2), (2, 1, 2))
_BLOCK_PLANS = ((2,), (3,), (4,), (2, 2), (1, 3), (1, 2, 2))


@dataclass(frozen=True)
class Lowering:
    opt_level: int
    placements: tuple = PLACEMENTS
    threads: tuple = ()
    blocks: tuple = ()
    """What to merge, in place of what the heuristics would."""
    first: str = ""
    """Passes to run before the pipeline."""

    def __str__(self):
        forced = f" threads={self.threads} blocks={self.blocks}" * bool(self.threads + self.blocks)
        return f"-O{self.opt_level}{forced} {self.first}".strip()

    def compile(self, source, chip, hooks=()):
        def adjusted(step):
            if not isinstance(step.pass_, SpecializeKernels):
                return step
            return replace(
                step, pass_=replace(step.pass_, threads=self.threads, blocks=self.blocks)
            )

        module, steps = ir.parse(source), lowering_for(chip, opt_level=self.opt_level).build()
        lowerdeck.Pipeline.parse(self.first).run(module)
        lowerdeck.Pipeline(tuple(map(adjusted, steps.steps))).run(module, hooks)
        return program_from(module, get_target(chip)).specialised_at_any_size()


def lowerings(seed):
    rng = random.Random(seed)
    threads, blocks = rng.choice(_THREAD_PLANS), rng.choice(_BLOCK_PLANS)
    plan = rng.choice(((threads, ()), (threads, ()), ((), blocks), ((2,), blocks)))
    first = rng.choice(("", "", "", "convert-scf-to-cf"))
    return [
        Lowering(0, (rng.choice(PLACEMENTS),)),
        Lowering(1, (rng.choice(PLACEMENTS),), first=first),
        Lowering(2),
        Lowering(2, ("aligned",), *plan),
    ]


def faults(kernel, chip, chosen=None, on_gpu=False, hooks=()):
    """What is wrong with the `chosen` lowerings. The simulator runs them under the checker."""
    model = cache(partial(kernel.model, subgroup_size=get_target(chip).subgroup_size))
    for lowering in chosen or lowerings(kernel.seed):
        try:
            compiled = lowering.compile(kernel.source, chip, hooks).kernels["kernel"]
        except lowerdeck.CompileError as refusal:
            yield f"{lowering}: {refusal}"
            continue
        for placement in lowering.placements:
            arguments = kernel.arguments(placement)
            shape = launch_shape(kernel)
            launch = partial(compiled.launch, *arguments, **shape)
            if on_gpu:
                found = launch(device="cuda") or []
            else:
                schedule = kernel.seed if kernel.seed % 4 == 0 else None
                found = check(lambda device, launch=launch: launch(device=device), seeds=[schedule])
            given = dict(zip(kernel.parameters, arguments, strict=True))
            for fault in (*found, *_differences(given, model(placement))):
                entry = compiled.entry_for(*arguments, **shape).symbol
                yield f"{lowering}, {placement} arguments, {entry}: {fault}"


def launch_shape(kernel):
    bytes_ = kernel.dynamic_shared_bytes
    return {"grid": kernel.grid, "block": kernel.block, "dynamic_shared_bytes": bytes_}


def _differences(given, expected):
    """Bit for bit, but that all NaNs are alike."""
    for value, wanted in expected.items():
        got = given[value]
        is_wrong = (as_unsigned(got) != as_unsigned(wanted)) & ((got == got) | (wanted == wanted))
        if is_wrong.any():
            at = tuple(np.argwhere(is_wrong)[0].tolist())
            yield f"{value}{list(at)} is {got[at]}, not {wanted[at]} ({is_wrong.sum()} such)"
