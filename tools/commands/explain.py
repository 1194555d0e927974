"""Says what the compiler made of each kernel, and why.

For each entry: the plan of its shared memory, its registers, spills and occupancy, and the width of
each access. Then the remarks of the passes, which say where an optimisation declined.
"""

from __future__ import annotations

import argparse

from lowerdeck.files import Source
from lowerdeck.tools.compile_arguments import add_compile_arguments, compile_options
from lowerdeck.tools.launch_arguments import parse_dim3, parse_natural
from lowerdeck.tools.reporting import write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an MLIR file, or - for standard input")
    parser.add_argument("--target", required=True, metavar="CHIP", help="such as sm_90 or gfx942")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--html", metavar="OUT", help="also write it as a self-contained page")
    add_compile_arguments(parser)
    launch = parser.add_argument_group("the launch that occupancy is for (default: the source's)")
    launch.add_argument(
        "--block", type=parse_dim3, metavar="X[,Y[,Z]]", help="the threads of each block"
    )
    launch.add_argument(
        "--dynamic-shared-bytes",
        type=parse_natural,
        metavar="N",
        help="the launch's own shared memory",
    )


def run(args: argparse.Namespace) -> int:
    from lowerdeck.explain import explain, to_html, to_json, to_text

    report = explain(
        Source.read(args.file),
        args.target,
        block=args.block,
        dynamic_shared_bytes=args.dynamic_shared_bytes,
        **compile_options(args),
    )
    if args.html is not None:
        write_output(args.html, to_html(report))
    if args.html != "-":
        write_output(None, to_json(report) if args.json else to_text(report))
    return 0
