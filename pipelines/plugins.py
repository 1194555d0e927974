"""Loads users' own passes from a Python file."""

from __future__ import annotations

import hashlib
import os
import sys
import traceback
from types import ModuleType

from lowerdeck import journal
from lowerdeck.errors import CompileError, Diagnostic, Error, SourceLocation, UsageError
from lowerdeck.files import Source, StrPath
from lowerdeck.pipelines.registry import Definition, definitions_in, register


def load_plugin(plugin: StrPath | Source) -> list[Definition]:
    """Runs a Python file, and registers each pass and pipeline that it defines."""
    source = plugin if isinstance(plugin, Source) else Source.read(plugin)
    file = os.path.abspath(source.name)
    module = ModuleType(f"lowerdeck_plugin_{hashlib.sha256(file.encode()).hexdigest()[:12]}")
    module.__file__ = file
    sys.modules[module.__name__] = module  # Dataclasses look their module up here.
    if (folder := os.path.dirname(file)) not in sys.path:
        sys.path.append(folder)  # As a script can, it may import the files beside it.
    try:
        exec(compile(source.content, file, "exec", dont_inherit=True), vars(module))
    except Error:
        raise
    except Exception as failure:
        raise _located(failure, file) from None
    definitions = definitions_in(module)
    if not definitions:
        raise UsageError(f"{source.name} defines no subclass of lowerdeck.Pass with a `name`")
    if source.name not in journal.plugins:
        journal.plugins.append(source.name)
    return [register(definition) for definition in definitions]


def _located(failure: Exception, file: str) -> CompileError:
    frames = traceback.extract_tb(failure.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    line = lines[-1] if lines else getattr(failure, "lineno", None)
    message = f"the plugin raised {type(failure).__name__}: {failure}"
    return CompileError([Diagnostic("error", SourceLocation(file, line or 1, 1), message)])
