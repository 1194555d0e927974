"""A reproducer: one MLIR file whose leading comments say what to run on it. It is only data."""

from __future__ import annotations

import json
import os
import re
import shlex
from dataclasses import dataclass, field, fields

from lowerdeck.errors import FileError, UsageError
from lowerdeck.files import Source, StrPath, write_atomically
from lowerdeck.pipelines.pipeline import Pipeline

FORMAT = 1

_TITLE = re.compile(r"// lowerdeck reproducer, format (\d{1,9})\s*")
_FIELD = re.compile(r"// (\w+): (.*)")


@dataclass(frozen=True)
class Reproducer:
    ir: str
    """The module before the first pass of `pipeline`."""
    pipeline: str
    failure: str = ""
    """What went wrong, for people."""
    target: str = ""
    versions: str = ""
    plugins: list[str] = field(default_factory=list)
    """The plugin files that were loaded. Only `--plugin` ever loads one again."""
    launch: list[str] = field(default_factory=list)
    """For a wrong result, the flags that say what to run and how to compare."""

    @classmethod
    def is_one(cls, source: Source) -> bool:
        return isinstance(source.content, str) and _TITLE.match(source.content) is not None

    @classmethod
    def parse(cls, source: Source) -> Reproducer:
        title = _TITLE.match(source.content) if isinstance(source.content, str) else None
        if title is None:
            raise FileError(f"{source.name} is not a lowerdeck reproducer")
        if int(title[1]) > FORMAT:
            raise FileError(f"{source.name} is in format {title[1]}: upgrade lowerdeck to read it")
        header, _, ir = title.string[title.end() :].partition("\n\n")
        written = dict(_FIELD.findall(header))
        try:
            values = {f.name: json.loads(written[f.name]) for f in fields(cls) if f.name in written}
            if not all(_fits(name, value) for name, value in values.items()):
                raise TypeError
            return cls(ir=ir, **values)
        except (ValueError, TypeError):
            raise FileError(f"the header of the reproducer {source.name} is damaged") from None

    def __str__(self) -> str:
        header = [
            f"// {item.name}: {json.dumps(value)}"
            for item in fields(self)[1:]
            if (value := getattr(self, item.name)) or item.name == "pipeline"
        ]
        return "\n".join([f"// lowerdeck reproducer, format {FORMAT}", *header, "", self.ir])

    def load_pipeline(self) -> Pipeline:
        """The pipeline, among the passes that are loaded now."""
        try:
            return Pipeline.parse(self.pipeline)
        except UsageError as failure:
            if not self.plugins:
                raise
            advice = f"it was written with the plugins {shlex.join(self.plugins)}"
            raise UsageError(f"{failure}\nnote: {advice}; load them with --plugin") from None

    def save(self, path: StrPath) -> None:
        write_atomically(path, str(self))

    @property
    def plugin_flags(self) -> list[str]:
        return [word for plugin in self.plugins for word in ("--plugin", plugin)]

    def replay_command(self, path: StrPath) -> str:
        return shlex.join(
            ["lowerdeck-opt", "--run-reproducer", os.fspath(path), *self.plugin_flags]
        )


def _fits(name: str, value: object) -> bool:
    if name in ("plugins", "launch"):
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return isinstance(value, str)


def versions() -> str:
    from importlib.metadata import distributions

    from lowerdeck import __version__

    found = [f"{host.name} {host.version}" for host in distributions(name="iree-base-compiler")]
    return ", ".join([f"lowerdeck {__version__}", *found[:1]])
