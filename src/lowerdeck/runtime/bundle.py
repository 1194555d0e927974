"""Bundles: a program in one file of plain data, which loads without MLIR.

docs/running.md describes the format. Any change that an older reader would misread needs a new
`FORMAT`, and a new stored bundle in the tests.
"""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgpack

from lowerdeck import __version__
from lowerdeck.errors import FileError
from lowerdeck.files import StrPath, read_bytes, write_atomically
from lowerdeck.runtime.program import Program
from lowerdeck.targets import Target, get_target

if TYPE_CHECKING:
    from lowerdeck.runtime.host.plan import HostFunction
    from lowerdeck.runtime.spec import KernelSpec

T = TypeVar("T")

MAGIC = b"\x89lowerdeck\r\n"
FORMAT = 1

_HEADER = struct.Struct(f"<{len(MAGIC)}sIQI")  # The magic, the format, the body's size, its CRC-32.
_FIELDS = {"chip": str, "mlir": str, "assembly": str, "hsaco": bytes, "kernels": list, "host": list}


@dataclass(frozen=True, eq=False)
class StoredCode:
    target: Target
    mlir: str
    assembly: str
    hsaco: bytes

    @cached_property
    def binary(self) -> bytes:
        if self.target.dialect == "rocdl":
            return self.hsaco
        from lowerdeck.runtime.ptxas import assemble

        cubin, _ = assemble(self.assembly, self.target)
        return cubin

    def image(self, symbol: str) -> bytes:
        return self.hsaco or self.assembly.encode()


def to_bytes(program: Program) -> bytes:
    from lowerdeck.runtime.plain_data import to_plain

    body = msgpack.packb(
        {
            "producer": f"lowerdeck {__version__}",
            "chip": program.target.chip,
            "mlir": program.code.mlir,
            "assembly": program.assembly,
            "hsaco": program.binary if program.target.dialect == "rocdl" else b"",
            "kernels": to_plain(program.specs),
            "host": to_plain(tuple(program.functions.values())),
        }
    )
    return bytes(_HEADER.pack(MAGIC, FORMAT, len(body), zlib.crc32(body)) + body)


def from_bytes(data: bytes, name: str = "the bundle") -> Program:
    fields = _unpack(data, name)
    target = get_target(fields["chip"])
    code = StoredCode(target, fields["mlir"], fields["assembly"], fields["hsaco"])
    return Program(target, code, _specs(fields["kernels"], name), _functions(fields["host"], name))


def save(program: Program, path: StrPath) -> None:
    write_atomically(path, to_bytes(program))


def load(path: StrPath) -> Program:
    """The program that `Program.save` or `lowerdeck compile --emit bundle` wrote."""
    return from_bytes(read_bytes(path), os.fspath(path))


def is_bundle(path: StrPath) -> bool:
    """Whether `path` is a file that starts as bundles do. A pipe is left unread."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return file.read(1) == MAGIC[:1]  # No text or MLIR bytecode starts with this byte.


def _unpack(data: bytes, name: str) -> dict[str, Any]:
    if not data.startswith(MAGIC):
        raise FileError(f"{name} is not a lowerdeck bundle")
    if len(data) < _HEADER.size:
        raise _damaged(name, "it ends within its header")
    _, format_, size, checksum = _HEADER.unpack_from(data)
    if format_ != FORMAT:
        raise FileError(
            f"{name} has bundle format {format_}, and lowerdeck {__version__} reads format "
            f"{FORMAT}; upgrade lowerdeck, or compile the source again"
        )
    body = memoryview(data)[_HEADER.size :]
    if len(body) != size:
        raise _damaged(name, f"it holds {len(body)} bytes of {size}")
    if zlib.crc32(body) != checksum:
        raise _damaged(name, "its checksum is wrong")
    try:
        fields = msgpack.unpackb(body)
    except (ValueError, msgpack.UnpackException):
        raise _damaged(name, "its body is not MessagePack") from None
    for key, kind in _FIELDS.items():
        if not isinstance(fields, dict) or not isinstance(fields.get(key), kind):
            raise _damaged(name, f"it lacks {key!r}")
    return dict(fields)


def _specs(records: list[object], name: str) -> Iterator[KernelSpec]:
    from lowerdeck.runtime.spec import KernelSpec

    yield from _records(KernelSpec, records, name)


def _functions(records: list[object], name: str) -> Iterator[HostFunction]:
    from lowerdeck.runtime.host.plan import HostFunction

    yield from _records(HostFunction, records, name)


def _records(kind: type[T], records: list[object], name: str) -> list[T]:
    from lowerdeck.runtime.plain_data import from_plain

    try:
        return [from_plain(kind, record) for record in records]
    except (ValueError, RecursionError) as error:
        raise _damaged(name, str(error)) from None


def _damaged(name: str, reason: str) -> FileError:
    return FileError(f"{name} is damaged: {reason}; compile the source again")
