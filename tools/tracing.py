"""`--trace`, for the commands that run a pipeline."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lowerdeck.errors import CommandLineError
from lowerdeck.tools.outputs import refuse_overwriting
from lowerdeck.tools.reporting import write_output

if TYPE_CHECKING:
    from lowerdeck.pipelines.pipeline import Hook


def add_trace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trace", metavar="OUT.html", help="write a page with each pass's time, op counts and diff"
    )


@contextmanager
def tracing(args: argparse.Namespace, file: str, title: str) -> Iterator[list[Hook]]:
    """The hooks that `--trace` calls for. The page is written even if a pass fails."""
    if args.trace is None:
        yield []
        return
    from lowerdeck.debug.trace import Trace
    from lowerdeck.debug.trace_page import to_html

    refuse_overwriting([args.trace], [file, *args.plugins])
    if args.trace == (args.output or "-"):
        raise CommandLineError("the trace and the output each need a place of their own")
    trace = Trace()
    try:
        yield [trace]
    finally:
        if trace.records or not sys.exception():
            write_output(args.trace, to_html(trace.records, title))
