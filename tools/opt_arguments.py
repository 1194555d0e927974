"""The command line of `lowerdeck-opt`, where every pass is also a flag."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence

from lowerdeck import __version__
from lowerdeck.files import SPLIT_MARKER
from lowerdeck.tools.compile_arguments import add_plugin_argument
from lowerdeck.tools.reporting import add_isolation_arguments
from lowerdeck.tools.tracing import add_trace_argument

_SWITCHES = {
    "verify-diagnostics": "check diagnostics against expected-* comments, and do not print them",
    "allow-unregistered-dialect": "accept ops of unknown dialects",
    "mlir-print-ir-before-all": "print the IR before each pass",
    "mlir-print-ir-after-all": "print the IR after each pass",
    "mlir-print-op-generic": "print ops in generic form",
    "mlir-print-debuginfo": "print locations",
    "mlir-print-local-scope": "print attributes and types in place, without aliases",
    "mlir-timing": "print the time that each pass takes",
    "mlir-disable-threading": "run on one thread, as lowerdeck-opt always does",
    "emit-bytecode": "write bytecode, not text",
    "dump-pass-pipeline": "print the pipeline, with named pipelines expanded",
    "run-reproducer": "run the pipeline that a crash reproducer records",
    "remarks": "print why optimisations decline",
    "list-passes": "list the passes and pipelines, and exit",
}


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lowerdeck-opt",
        usage="%(prog)s [FILE] [--PASS[=OPTIONS]]... [--pass-pipeline=TEXT] [-o OUT] [option]...",
        description="Runs lowerdeck's, MLIR's and your own passes on an MLIR file.",
        epilog="Each pass and pipeline of --list-passes is a flag too. One dash works as two do.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("file", metavar="FILE", nargs="?", default="-", help="the input (default: standard input)")
    add("-o", dest="output", metavar="OUT", help="the output (default: standard output)")
    add("--pass-pipeline", "-p", metavar="TEXT", help="the passes to run, as pipeline text")
    add_plugin_argument(parser)
    add_trace_argument(parser)
    add(
        "--split-input-file",
        metavar="[=MARKER]",
        help=f"process each part between '{SPLIT_MARKER}' lines on its own",
    )
    for when in ("before", "after"):
        add(
            f"--mlir-print-ir-{when}",
            action="extend",
            type=lambda names: names.split(","),
            default=[],
            metavar="PASS,...",
            help=f"print the IR {when} these passes",
        )
    for flag, description in _SWITCHES.items():
        add(f"--{flag}", action="store_true", help=description)
    add_isolation_arguments(parser)
    add("--version", action="version", version=f"lowerdeck-opt {__version__}")
    return parser


def own_flags(parser: argparse.ArgumentParser) -> list[str]:
    return [flag.lstrip("-") for flag in parser._option_string_actions]


def parse_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> argparse.Namespace:
    """The result's `passes` lists the other flags in order, each as its name and its options."""
    known = own_flags(parser)
    kept, passes = [], []
    for word in argv:
        flag = re.fullmatch(r"--?(\w[\w.\-]*)(?:=(.*))?", word, re.S)
        if flag is None:
            kept.append(word)
        elif flag[1] not in known:
            passes.append((flag[1], flag[2] or ""))
        elif flag[1] == "split-input-file":
            kept.append(f"--{flag[1]}={flag[2] or SPLIT_MARKER}")
        elif flag[1] in _SWITCHES and flag[2] in ("true", "1", "false", "0"):
            kept += [f"--{flag[1]}"] * (flag[2] in ("true", "1"))
        else:
            kept.append(("-" if len(flag[1]) == 1 else "--") + word.lstrip("-"))
    args = parser.parse_args(kept)
    args.passes = passes
    return args
