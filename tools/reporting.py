"""How every command ends: its messages and its exit status."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Callable

from lowerdeck.debug.isolation import DEFAULT_PASS_TIMEOUT, REPRODUCER_FOLDER_SETTING, Isolation
from lowerdeck.errors import CompileError, CompilerCrash, Error, FileError
from lowerdeck.files import write_atomically

EXIT_FINDINGS = 1
EXIT_INTERRUPTED = 130


def report(error: Error) -> int:
    """Prints `error` and returns the exit status that it calls for."""
    print(error if isinstance(error, CompileError) else f"error: {error}", file=sys.stderr)
    return error.exit_status


def add_isolation_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("crashes")
    group.add_argument(
        "--pass-timeout",
        type=float,
        default=DEFAULT_PASS_TIMEOUT,
        metavar="SECONDS",
        help="report a pass that runs longer as hung; 0 for no limit (default: %(default)g)",
    )
    group.add_argument(
        "--reproducer-dir",
        default=os.environ.get(REPRODUCER_FOLDER_SETTING, "."),
        metavar="DIR",
        help=f"where a crash leaves its reproducer (default: ${REPRODUCER_FOLDER_SETTING}, or .)",
    )
    group.add_argument(
        "--no-isolation",
        action="store_true",
        help="run in one process and let a crash through, for a debugger",
    )


def isolation(args: argparse.Namespace) -> Isolation:
    return Isolation(args.pass_timeout, args.reproducer_dir)


def supervised(args: argparse.Namespace, command: Callable[[], int]) -> int:
    """Runs `command` in a process of its own, so that this one can report its crash."""
    warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
    if not args.no_isolation:
        return isolation(args).call(command)
    try:
        return command()
    except CompilerCrash as crash:
        print(crash.details, end="", file=sys.stderr)
        raise


def run_command(command: Callable[[], int]) -> int:
    try:
        status = command()
        sys.stdout.flush()
    except Error as error:
        return report(error)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, and Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FINDINGS
    return status


def write_output(path: str | None, content: str | bytes) -> None:
    """Writes to the file `path`, or to standard output if it is None or `-`."""
    if path is None or path == "-":
        try:
            sys.stdout.flush()
            sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
            sys.stdout.flush()
        except BrokenPipeError:
            raise
        except OSError as error:
            raise FileError(f"cannot write to standard output: {error.strerror}") from None
    else:
        write_atomically(path, content)
