"""Lists or clears the compile cache.

LOWERDECK_CACHE names its folder, or switches it `off`. LOWERDECK_CACHE_MIB bounds its size.
"""

from __future__ import annotations

import argparse
import time

from lowerdeck.jobs.cache import Cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=("list", "clear"), default="list", help="default: list"
    )


def run(args: argparse.Namespace) -> int:
    cache = Cache.from_environment()
    if cache is None:
        print("the cache is off")
        return 0
    if args.action == "clear":
        cache.clear()
    entries = cache.entries()
    for entry in entries:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.used))
        print(f"{used} {entry.size:>10,}  {entry.label}")
    mib = sum(entry.size for entry in entries) / 2**20
    print(f"{len(entries)} entries, {mib:.1f} of {cache.max_bytes >> 20} MiB, in {cache.folder}")
    return 0
