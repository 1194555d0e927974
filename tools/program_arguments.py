"""The program that a command runs: MLIR to compile, or a bundle."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import lowerdeck
from lowerdeck.errors import CommandLineError, CompileError, UsageError
from lowerdeck.files import Source
from lowerdeck.tools.compile_arguments import compile_options

if TYPE_CHECKING:
    from lowerdeck.runtime.program import Program


def add_program_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="MLIR, a bundle, or - for MLIR on standard input"
    )
    parser.add_argument("--target", metavar="CHIP", help="the chip; a bundle knows its own")


@contextmanager
def open_program(
    args: argparse.Namespace, compile: Callable[..., Program] | None = None
) -> Iterator[Program]:
    """Within the block, a fault at run time is reported with its source line."""
    from lowerdeck.runtime import bundle
    from lowerdeck.runtime.device import LocatedError

    sources: dict[str, str] = {}
    if bundle.is_bundle(args.file):
        program = bundle.load(args.file)
        if args.target not in (None, program.target.chip):
            raise UsageError(
                f"{args.file} is a bundle for {program.target.chip}, not {args.target}"
            )
    else:
        source = Source.read(args.file)
        if args.target is None:
            raise CommandLineError(f"{source.name} is not a bundle, so it needs --target")
        program = (compile or lowerdeck.compile)(source, args.target, **compile_options(args))
        sources = source.texts
    try:
        yield program
    except LocatedError as fault:
        located = CompileError([fault.diagnostic])
        located.sources.update(sources)
        raise located from None
    except CompileError as refusal:  # Host code is lowered when it first runs.
        refusal.sources.update(sources)
        raise
