"""Start-up costs that a process of lowerdeck's own may skip, and a library may not."""

from __future__ import annotations

import gc
import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

owns_process = False
"""Whether only lowerdeck uses the bindings here. Set it before they are imported."""


def take_process() -> None:
    global owns_process
    owns_process = True
    # Importing makes many objects and no garbage.
    gc.set_threshold(50_000)


@contextmanager
def deferring(name: str) -> Iterator[None]:
    """Whatever imports the module `name` in this block gets it when it first uses it."""
    if not owns_process or name in sys.modules:
        yield
        return

    class StandIn(ModuleType):
        def __getattr__(self, member: str) -> object:
            if sys.modules.get(name) is self:
                del sys.modules[name]
            return getattr(importlib.import_module(name), member)

    stand_in = sys.modules[name] = StandIn(name)
    try:
        yield
    finally:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]
