"""Reading inputs and writing outputs without ever leaving a damaged file."""

from __future__ import annotations

import os
import re
import stat
import sys
from dataclasses import dataclass
from typing import Any

from lowerdeck.errors import FileError, UsageError

MAX_INPUT_BYTES = 256 << 20

SPLIT_MARKER = "// -----"

_BYTECODE_MAGIC = b"ML\xefR"

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    """MLIR text or bytecode, and the name that diagnostics give it."""

    name: str
    content: str | bytes

    @classmethod
    def from_text(cls, text: str, name: str = "<string>") -> Source:
        if len(text) > MAX_INPUT_BYTES:
            raise FileError(f"{name} is over the input limit of {MAX_INPUT_BYTES >> 20} MiB")
        return cls(name, text.removeprefix("\ufeff").replace("\r\n", "\n"))

    @classmethod
    def of(cls, source: Any) -> Source:
        """MLIR text, a path object, or a module, which may belong to any context or build."""
        if isinstance(source, Source):
            return source
        if isinstance(source, str):
            if "\n" not in source and source.endswith(".mlir") and "//" not in source:
                raise UsageError(f"a string is MLIR text; for a file, pass Path({source!r})")
            return cls.from_text(source)
        if isinstance(source, os.PathLike):
            return cls.read(source)
        if not hasattr(source, "operation"):
            raise UsageError(f"expected MLIR text, a Path or a module, not {type(source).__name__}")
        return cls("<module>", source.operation.get_asm(enable_debug_info=True))

    @classmethod
    def read(cls, path: StrPath) -> Source:
        """Reads a file, or standard input for `-`."""
        name = "<stdin>" if path == "-" else os.fsencode(path).decode(errors="replace")
        data = read_bytes(path, limit=MAX_INPUT_BYTES)
        if data.startswith(_BYTECODE_MAGIC):
            return cls(name, data)
        try:
            return cls.from_text(data.decode(), name)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise FileError(f"line {line} of {name} is not UTF-8; save the file as UTF-8") from None

    def split(self, marker: str = SPLIT_MARKER) -> list[Source]:
        """The parts between marker lines, each padded so that it keeps its line numbers."""
        if isinstance(self.content, bytes):
            return [self]
        parts, lines_before = [], 0
        for part in re.split(rf"(?m)^[ \t]*{re.escape(marker)}[ \t]*$", self.content):
            parts.append(Source(self.name, "\n" * lines_before + part))
            lines_before += part.count("\n")
        return parts

    @property
    def texts(self) -> dict[str, str]:
        """What `Diagnostic.render` needs to quote this source."""
        return {self.name: self.content} if isinstance(self.content, str) else {}


def read_bytes(path: StrPath, limit: int | None = None) -> bytes:
    """The content of a file, or of standard input for `-`."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(-1 if limit is None else limit + 1)
    except OSError as error:
        raise FileError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    if limit is not None and len(data) > limit:
        raise FileError(f"{os.fspath(path)} is over the input limit of {limit >> 20} MiB")
    return data


def make_folder(path: StrPath) -> None:
    try:
        os.makedirs(path or ".", exist_ok=True)
    except OSError as error:
        raise FileError(f"cannot make the folder {os.fspath(path)}: {error.strerror}") from None


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Replaces `path` with `content`, or leaves it as it was."""
    data = content.encode() if isinstance(content, str) else content
    try:
        mode = os.stat(path).st_mode if os.path.exists(path) else None
        if mode is None or stat.S_ISREG(mode):
            _replace(os.path.realpath(path), data, mode)
        else:  # A device or a pipe must be written to, not replaced.
            with open(path, "wb") as file:
                file.write(data)
    except OSError as error:
        raise FileError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def _replace(path: str, data: bytes, mode: int | None) -> None:
    partial = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.partial")
    file = open(partial, "xb")  # noqa: SIM115
    try:
        with file:
            file.write(data)
        if mode is not None:
            os.chmod(partial, stat.S_IMODE(mode))
        os.replace(partial, path)
    except BaseException:
        os.unlink(partial)
        raise
