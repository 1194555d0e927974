"""Start-up costs that a process of lowerdeck's own may skip, and a library may not."""

from __future__ import annotations

import gc

owns_process = False
"""Whether only lowerdeck uses the bindings here. Set it before they are imported."""


def take_process() -> None:
    global owns_process
    owns_process = True
    # Importing makes many objects and no garbage.
    gc.set_threshold(50_000)
