"""`--trace`, for the commands that run a pipeline."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from lowerdeck.errors import CommandLineError, Error
from lowerdeck.tools.outputs import refuse_overwriting
from lowerdeck.tools.reporting import report, supervised, write_output

if TYPE_CHECKING:
    from lowerdeck.pipelines.pipeline import Hook


def add_trace_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trace", metavar="OUT.html", help="write a page with each pass's time, op counts and diff"
    )


def traced(
    args: argparse.Namespace, file: str, title: str, command: Callable[[list[Hook]], int]
) -> int:
    """Runs `command` with the hooks that `--trace` calls for. Even a crash leaves the page."""
    if args.trace is None:
        return command([])
    import tempfile

    from lowerdeck.debug.trace import Trace
    from lowerdeck.debug.trace_page import to_html

    refuse_overwriting([args.trace], [file, *args.plugins])
    if args.trace == (args.output or "-"):
        raise CommandLineError("the trace and the output each need a place of their own")
    with tempfile.TemporaryFile() as spool:
        trace = Trace(spool)
        try:
            status = supervised(args, lambda: command([trace]))
        except Error as error:
            status = report(error)
        if (records := trace.read()) or status == 0:
            write_output(args.trace, to_html(records, title))
    return status
