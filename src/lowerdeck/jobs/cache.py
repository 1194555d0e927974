"""A bounded store of compiler outputs that many processes share without locks.

An entry is one file, put in place by renaming. It starts with a digest of its key and content,
so one that is damaged in any way is a miss. A cache that cannot be written is simply not written.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from lowerdeck.errors import FileError, UsageError
from lowerdeck.files import read_bytes, write_atomically

DEFAULT_MIB = 1024

# Each bucket keeps to its share of the limit, so a write looks at one small folder.
_BUCKETS = 64
_DIGEST_BYTES = 32


class CacheEntry(NamedTuple):
    label: str
    size: int
    used: float


class Cache(NamedTuple):
    folder: str
    max_bytes: int = DEFAULT_MIB << 20

    @classmethod
    def from_environment(cls) -> Cache | None:
        """`LOWERDECK_CACHE` is a folder or `off`, and `LOWERDECK_CACHE_MIB` its limit."""
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        folder = os.environ.get("LOWERDECK_CACHE") or os.path.join(home, "lowerdeck")
        limit = os.environ.get("LOWERDECK_CACHE_MIB", str(DEFAULT_MIB))
        if not limit.isdecimal():
            raise UsageError(f"LOWERDECK_CACHE_MIB is a whole number of MiB, not {limit!r}")
        return None if folder in ("off", "0") else cls(os.path.abspath(folder), int(limit) << 20)

    def get(self, key: bytes) -> bytes | None:
        path = self._path(key)
        try:
            stored = read_bytes(path)
        except FileError:
            return None
        body = stored[_DIGEST_BYTES:]
        if hashlib.sha256(key + body).digest() != stored[:_DIGEST_BYTES]:
            return None
        with suppress(OSError):
            os.utime(path)
        return body.partition(b"\n")[2]

    def put(self, key: bytes, label: str, content: bytes) -> None:
        path = self._path(key)
        body = label.replace("\n", " ").encode() + b"\n" + content
        room = self.max_bytes // _BUCKETS - _DIGEST_BYTES - len(body)
        if room < 0:
            return
        with suppress(OSError, FileError):
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            _shrink(os.path.dirname(path), room)
            write_atomically(path, hashlib.sha256(key + body).digest() + body)

    def entries(self) -> list[CacheEntry]:
        """The entries, the most recently used first."""
        found = []
        for path, status in self._files():
            with suppress(OSError), open(path, "rb") as file:
                file.seek(_DIGEST_BYTES)
                label = file.readline(1024).decode(errors="replace").strip()
                found.append(CacheEntry(label, status.st_size, status.st_mtime))
        return sorted(found, key=lambda entry: -entry.used)

    def clear(self) -> None:
        try:
            for bucket in range(_BUCKETS):
                _shrink(self._bucket(bucket), 0)
        except OSError as error:
            raise FileError(f"cannot clear {self.folder}: {error.strerror}") from None

    def _files(self) -> Iterator[tuple[str, os.stat_result]]:
        for bucket in range(_BUCKETS):
            yield from _files_in(self._bucket(bucket))

    def _bucket(self, number: int) -> str:
        return os.path.join(self.folder, f"outputs-{number:02}")

    def _path(self, key: bytes) -> str:
        digest = hashlib.sha256(key)
        return os.path.join(self._bucket(digest.digest()[0] % _BUCKETS), digest.hexdigest())


def _files_in(bucket: str) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(bucket) as files:
        for file in files:
            with suppress(FileNotFoundError):  # Another process has just evicted it.
                yield file.path, file.stat()


def _shrink(bucket: str, max_bytes: int) -> None:
    """Removes the least recently used files, among them what killed writers left behind."""
    total = 0
    for path, status in sorted(_files_in(bucket), key=lambda file: -file[1].st_mtime_ns):
        total += max(status.st_size, 1)
        if total > max_bytes:
            with suppress(FileNotFoundError):
                os.unlink(path)
