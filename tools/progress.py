"""Progress on a terminal, for commands that fork as they work."""

from __future__ import annotations

from typing import Any


def progress_counter(description: str, unit: str) -> Any:
    """A `tqdm` that shows nothing unless standard error is a terminal."""
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # Its thread could hold a lock at the moment of a fork.
    return tqdm(desc=description, unit=f" {unit}", miniters=1, disable=None, leave=False)
