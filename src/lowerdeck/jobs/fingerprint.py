"""What, beside the source and the options, decides a compiler output."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator
from functools import cache

import lowerdeck
from lowerdeck.files import Source

_FINGERPRINTED_PACKAGES = frozenset({"lowerdeck", "iree", "__future__"})


@cache
def compiler_fingerprint() -> bytes:
    """Changes when lowerdeck or IREE is upgraded or edited. It imports neither's modules."""
    iree = importlib.util.find_spec("iree")
    roots = iree.submodule_search_locations or [] if iree else []
    versions = [os.path.join(root, "compiler", "version.py") for root in roots]
    files = [*filter(os.path.exists, versions), *_sources(lowerdeck.__path__[0])]
    return repr([lowerdeck.__version__, *map(file_fingerprint, files)]).encode()


def file_fingerprint(path: str) -> tuple[str, int, int]:
    status = os.stat(path)
    return os.path.basename(path), status.st_size, status.st_mtime_ns


def _sources(folder: str) -> Iterator[str]:
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        if item.name.endswith(".py"):
            yield item.path
        elif item.name != "__pycache__" and item.is_dir():
            yield from _sources(item.path)


def is_self_contained(plugin: Source) -> bool:
    """Whether the plugin's text tells all that it does: it imports no code that may change."""
    import ast

    imported = set()
    for node in ast.walk(ast.parse(plugin.content)):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            imported.add(node.module or ".")
    packages = {name.partition(".")[0] for name in imported}
    return packages <= _FINGERPRINTED_PACKAGES | sys.stdlib_module_names
