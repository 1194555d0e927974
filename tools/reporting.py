"""How every command ends: its messages and its exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from lowerdeck.errors import CompileError, Error
from lowerdeck.files import write_atomically

EXIT_FINDINGS = 1
EXIT_INTERRUPTED = 130


def report(error: Error) -> int:
    """Prints `error` and returns the exit status that it calls for."""
    print(error if isinstance(error, CompileError) else f"error: {error}", file=sys.stderr)
    return error.exit_status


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
        sys.stdout.flush()
        sys.stdout.buffer.write(content.encode() if isinstance(content, str) else content)
    else:
        write_atomically(path, content)
