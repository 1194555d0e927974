"""Runs a host function or a kernel on the simulator, and reports what is wrong with it.

It finds accesses that are out of bounds or misaligned, reads of uninitialised workgroup memory,
data races, divergent barriers, deadlock, use after free and leaks. A finding makes the exit
status 1.
"""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict
from functools import partial

from lowerdeck.errors import CompileError
from lowerdeck.tools.compile_arguments import add_compile_arguments
from lowerdeck.tools.launch_arguments import add_launch_arguments, invocation_from, parse_natural
from lowerdeck.tools.program_arguments import add_program_arguments, open_program
from lowerdeck.tools.reporting import write_output
from lowerdeck.tools.simulator_arguments import add_simulator_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "--schedules",
        type=parse_natural,
        default=1,
        metavar="N",
        help="run N times; all runs after the first are shuffled (default: 1)",
    )
    parser.add_argument("--json", metavar="OUT", help="also write the findings there, or to -")
    add_compile_arguments(parser)
    add_launch_arguments(parser)
    add_simulator_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lowerdeck.driver.compiler import compile
    from lowerdeck.simulator.check.checker import check
    from lowerdeck.simulator.check.workgroup_buffers import WorkgroupBuffers

    invocation, buffers = invocation_from(args), WorkgroupBuffers()
    later_seeds = range(1 + (args.shuffle or 0), args.schedules + (args.shuffle or 0))
    with open_program(args, partial(compile, hooks=[buffers.record])) as program:
        findings = check(
            partial(invocation.run, program),
            seeds=[args.shuffle, *later_seeds],
            step_limit=args.step_limit,
            observers=[buffers],
        )
        if args.json:
            write_output(args.json, json.dumps(list(map(asdict, findings)), indent=2) + "\n")
        if findings:
            raise CompileError(finding.diagnostic for finding in findings)
    if args.json != "-":
        print("no findings")
    return 0
