"""The flags that say how to compile, shared by every command that compiles."""

from __future__ import annotations

import argparse
from typing import Any


def add_compile_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds all but `--target`, of which some commands take one and some several."""
    parser.add_argument(
        "-O",
        dest="opt_level",
        type=int,
        choices=(0, 1, 2),
        default=2,
        help="0 only lowers, 1 optimises the general entry, 2 (default) adds specialised entries",
    )
    parser.add_argument(
        "--bare-pointers", action="store_true", help="pass each memref argument as one pointer"
    )
    parser.add_argument(
        "--schedule", default="", metavar="TEXT", help="override the schedules of linalg ops"
    )
    parser.add_argument(
        "--passes", default="", metavar="TEXT", help="your own passes, to run before optimisation"
    )
    add_plugin_argument(parser)


def add_plugin_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        dest="plugins",
        action="append",
        default=[],
        metavar="FILE.py",
        help="load passes from a Python file",
    )


def compile_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `lowerdeck.compile` that the flags give."""
    names = ("opt_level", "bare_pointers", "schedule", "passes", "plugins")
    return {name: getattr(args, name) for name in names}
