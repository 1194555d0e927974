"""Runs a host function or a kernel on the simulator, and reports what is wrong with it.

It finds accesses that are out of bounds or misaligned, reads of uninitialised workgroup memory,
data races, divergent barriers, deadlock, use after free and leaks. A finding makes the exit
status 1.
"""

from __future__ import annotations

import argparse
import io
import json
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import TYPE_CHECKING

from lowerdeck.errors import CompileError
from lowerdeck.tools.compile_arguments import add_compile_arguments
from lowerdeck.tools.launch_arguments import add_launch_arguments, invocation_from, parse_natural
from lowerdeck.tools.program_arguments import add_program_arguments, open_program
from lowerdeck.tools.reporting import write_output
from lowerdeck.tools.simulator_arguments import add_simulator_arguments

if TYPE_CHECKING:
    from lowerdeck.runtime.device import Device
    from lowerdeck.runtime.program import Program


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
    from lowerdeck.driver.checking import Checker

    invocation, first_seed = invocation_from(args), args.shuffle or 0
    seeds = [args.shuffle, *range(first_seed + 1, first_seed + args.schedules)]
    checker = Checker(seeds, args.step_limit)
    outputs = [sys.stderr if args.json == "-" else sys.stdout]

    def run_printing_once(program: Program, device: Device) -> None:
        with redirect_stdout(outputs.pop() if outputs else io.StringIO()):
            invocation.run(program, device)

    with open_program(args, checker.compile) as program:
        findings = checker.findings(program, run_printing_once)
        if args.json:
            write_output(args.json, json.dumps(list(map(asdict, findings)), indent=2) + "\n")
        if findings:
            raise CompileError(finding.diagnostic for finding in findings)
    if args.json != "-":
        print("no findings")
    return 0
