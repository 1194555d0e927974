"""Runs a host function or a kernel, from MLIR or a bundle, on a GPU or the simulator.

The outputs are what the function returns, or else the arguments that it may write. They are
printed unless --output or --expected-output is given. A wrong output makes the exit status 1.
"""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from lowerdeck.errors import CommandLineError
from lowerdeck.tools.compile_arguments import add_compile_arguments
from lowerdeck.tools.launch_arguments import (
    add_launch_arguments,
    add_tolerance_arguments,
    invocation_from,
    tolerance_from,
)
from lowerdeck.tools.program_arguments import add_program_arguments, open_program
from lowerdeck.tools.reporting import EXIT_FINDINGS
from lowerdeck.tools.simulator_arguments import add_simulator_arguments, simulator_options

if TYPE_CHECKING:
    from lowerdeck.runtime.device import Device
    from lowerdeck.targets import Target


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "--device",
        type=_device_name,
        metavar="{cuda,cuda:N,sim}",
        help="default: cuda for an NVIDIA target, sim for an AMD one",
    )
    add_compile_arguments(parser)
    add_launch_arguments(parser)
    group = parser.add_argument_group("outputs", "NAME= before a value picks any array argument.")
    group.add_argument(
        "--output",
        action="append",
        default=[],
        metavar="@FILE.npy",
        help="where to save the next output; - prints all of it",
    )
    group.add_argument(
        "--expected-output",
        action="append",
        default=[],
        metavar="VALUE",
        help="what the next output must be, written as an --input is",
    )
    add_tolerance_arguments(parser)
    add_simulator_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lowerdeck.runtime.values import format_value, save_array

    invocation = invocation_from(args)
    with open_program(args) as program:
        outcome = invocation.run(program, _open_device(args, program.target))
    differences = outcome.differences(args.expected_output, tolerance_from(args))
    for name, destination in outcome.select(args.output):
        if destination == "-":
            print(f"{name}: {format_value(outcome.arrays[name], whole=True)}")
        else:
            save_array(destination.removeprefix("@"), outcome.arrays[name])
    if not (args.output or args.expected_output):
        for name, array in outcome.outputs.items():
            print(f"{name}: {format_value(array)}")
    for difference in differences:
        print(f"error: {difference}", file=sys.stderr)
    return EXIT_FINDINGS if differences else 0


def _open_device(args: argparse.Namespace, target: Target) -> str | Device:
    from lowerdeck.runtime.placement import default_device

    name: str = args.device or default_device(target)
    if name == "sim":
        from lowerdeck.simulator.device import Simulator

        return Simulator(**simulator_options(args))
    if args.shuffle is not None:
        raise CommandLineError("--shuffle needs --device sim")
    return name


def _device_name(name: str) -> str:
    if name in ("cuda", "sim") or (name.startswith("cuda:") and name[5:].isdecimal()):
        return name
    raise argparse.ArgumentTypeError(f"expected cuda, cuda:N or sim, got {name!r}")
