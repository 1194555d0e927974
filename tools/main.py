"""Compiles, runs and debugs GPU kernels written in MLIR."""

from __future__ import annotations

import argparse
import importlib
import os
import sys
from collections.abc import Sequence

from lowerdeck import __version__, startup
from lowerdeck.errors import CommandLineError, unknown_name
from lowerdeck.tools import commands
from lowerdeck.tools.reporting import add_isolation_arguments, run_command, supervised


def main(argv: Sequence[str] | None = None) -> int:
    startup.take_process()
    return run_command(lambda: _dispatch(sys.argv[1:] if argv is None else list(argv)))


def _dispatch(argv: list[str]) -> int:
    files = sorted(os.listdir(commands.__path__[0]))
    names = [file[:-3] for file in files if file.endswith(".py") and not file.startswith("_")]
    if argv and not argv[0].startswith("-"):
        if argv[0] not in names:
            raise CommandLineError(unknown_name("command", argv[0], names))
        names = argv[:1]  # Importing the others would only cost time.
    parser = argparse.ArgumentParser(prog="lowerdeck", description=__doc__)
    parser.add_argument("--version", action="version", version=f"lowerdeck {__version__}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in names:
        command = importlib.import_module(f"{commands.__name__}.{name}")
        description = command.__doc__ or ""
        subparser = subparsers.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_arguments(subparser)
        add_isolation_arguments(subparser)
        subparser.set_defaults(command=command.run)
    args = parser.parse_args(argv)
    return supervised(args, lambda: args.command(args))
