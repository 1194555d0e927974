"""`lowerdeck-opt`: the pipeline runner."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from lowerdeck import startup
from lowerdeck.tools.opt_arguments import create_parser, own_flags, parse_arguments
from lowerdeck.tools.reporting import run_command, supervised


def main(argv: Sequence[str] | None = None) -> int:
    startup.take_process()
    parser = create_parser()
    args = parse_arguments(parser, sys.argv[1:] if argv is None else argv)
    args.own_flags = own_flags(parser)

    def command() -> int:
        from lowerdeck.tools.opt_run import run

        return run(args)

    return run_command(lambda: supervised(args, command))
