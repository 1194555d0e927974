"""Loads users' own passes from a Python file."""

from __future__ import annotations

import hashlib
import os
import sys
import traceback
from types import ModuleType

from lowerdeck.errors import CompileError, Diagnostic, Error, SourceLocation, UsageError
from lowerdeck.files import StrPath, read_bytes
from lowerdeck.pipelines.registry import definitions_in, register


def load_plugin(path: StrPath) -> None:
    """Runs the file, and registers each pass and pipeline that it defines."""
    file = os.path.abspath(path)
    module = ModuleType(f"lowerdeck_plugin_{hashlib.sha256(os.fsencode(file)).hexdigest()[:12]}")
    module.__file__ = file
    code = read_bytes(path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up here.
    try:
        exec(compile(code, file, "exec", dont_inherit=True), vars(module))
    except Error:
        raise
    except Exception as failure:
        raise _located(failure, file) from None
    definitions = definitions_in(module)
    if not definitions:
        raise UsageError(f"{os.fspath(path)} defines no subclass of lowerdeck.Pass with a `name`")
    for definition in definitions:
        register(definition)


def _located(failure: Exception, file: str) -> CompileError:
    frames = traceback.extract_tb(failure.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    line = lines[-1] if lines else getattr(failure, "lineno", None)
    message = f"the plugin raised {type(failure).__name__}: {failure}"
    return CompileError([Diagnostic("error", SourceLocation(file, line or 1, 1), message)])
