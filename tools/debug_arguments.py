"""The flags that `bisect` and `reduce` share."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from lowerdeck.errors import CommandLineError
from lowerdeck.tools.compile_arguments import compile_options
from lowerdeck.tools.launch_arguments import (
    add_launch_arguments,
    add_tolerance_arguments,
    invocation_from,
    parse_natural,
    tolerance_from,
)
from lowerdeck.tools.simulator_arguments import add_simulator_arguments

if TYPE_CHECKING:
    from lowerdeck.debug.experiment import Experiment
    from lowerdeck.pipelines.pipeline import Pipeline


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pass-pipeline", "-p", metavar="TEXT", help="the passes (default: the target's lowering)")
    add("-j", "--jobs", type=parse_natural, metavar="N", help="processes (default: one a core)")


def add_experiment_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", choices=("sim", "cuda"), default="sim", help="where to run (default: sim)"
    )
    add_launch_arguments(parser)
    add_tolerance_arguments(parser)
    add_simulator_arguments(parser)


def experiment_from(args: argparse.Namespace, chip: str) -> Experiment:
    from lowerdeck.debug.experiment import SIMULATOR, Experiment
    from lowerdeck.targets import get_target

    if args.shuffle is not None and args.device != SIMULATOR:
        raise CommandLineError("--shuffle needs --device sim")
    invocation, tolerance = invocation_from(args), tolerance_from(args)
    chip = get_target(chip).chip
    return Experiment(chip, invocation, args.device, tolerance, args.shuffle, args.step_limit)


def experiment_flags(args: argparse.Namespace) -> list[str]:
    """The flags of `add_experiment_arguments` that were given, for a reproducer to keep."""
    words = []
    for name, default in vars(parse_experiment_flags([])).items():
        given = getattr(args, name)
        for value in [] if given == default else given if isinstance(given, list) else [given]:
            text = ",".join(map(str, value)) if isinstance(value, tuple) else value
            words.append(f"--{name.replace('_', '-')}={text}")
    return words


def parse_experiment_flags(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, exit_on_error=False)
    add_experiment_arguments(parser)
    try:
        flags, unknown = parser.parse_known_args(words)
    except argparse.ArgumentError as failure:
        raise CommandLineError(f"in the reproducer's launch: {failure}") from None
    if unknown:
        raise CommandLineError(f"in the reproducer's launch: unknown flag {unknown[0]}")
    return flags


def load_plugins(args: argparse.Namespace) -> None:
    from lowerdeck.pipelines.plugins import load_plugin

    for plugin in args.plugins:
        load_plugin(plugin)


def pipeline_from(args: argparse.Namespace) -> Pipeline:
    """`--pass-pipeline`, or else the lowering that `lowerdeck compile` would run."""
    from lowerdeck.pipelines.pipeline import Pipeline
    from lowerdeck.pipelines.vendors import lowering_for

    if args.pass_pipeline is None:
        options = compile_options(args)
        del options["plugins"]
        return lowering_for(args.target, **options).build()
    if args.passes or args.schedule or args.bare_pointers:
        raise CommandLineError("--pass-pipeline replaces --passes, --schedule and --bare-pointers")
    return Pipeline.parse(args.pass_pipeline)
