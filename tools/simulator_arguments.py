"""The flags that steer the simulator."""

from __future__ import annotations

import argparse
from typing import Any

from lowerdeck.simulator import DEFAULT_STEP_LIMIT
from lowerdeck.tools.launch_arguments import parse_natural


def add_simulator_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("simulator")
    group.add_argument(
        "--shuffle",
        type=parse_natural,
        metavar="SEED",
        help="run subgroups and atomics in a random order (default: all threads in step)",
    )
    group.add_argument(
        "--step-limit",
        type=parse_natural,
        default=DEFAULT_STEP_LIMIT,
        metavar="N",
        help="stop resident blocks after N steps, each one instruction of up to 1,024 threads "
        f"(default: {DEFAULT_STEP_LIMIT:,})",
    )


def simulator_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `Simulator` that the flags give."""
    return {"seed": args.shuffle, "step_limit": args.step_limit}
