"""Tabulates access widths, registers, LDS and scratch from AMD assembly, beside upstream MLIR's.

It needs upstream's mlir-opt and no GPU. It fails if any entry spills or uses scratch memory where
upstream's kernel does not.
"""

from __future__ import annotations

import argparse
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import lowerdeck
from harness.upstream import Upstream
from harness.workloads import BENCHMARKS, find_workloads
from lowerdeck.tools.reporting import run_command

_ACCESS = re.compile(r"^\s+(?:global|flat|buffer)_(load|store)_(\w+)", re.MULTILINE)
_NAMED_WIDTHS = {"byte": 1, "short": 2, "dword": 4}


@dataclass(frozen=True)
class Usage:
    widest_load: int
    widest_store: int
    registers: int
    lds_bytes: int
    scratch_bytes: int
    spills: int

    @classmethod
    def read(cls, assembly: str, symbol: str, dynamic_lds: int = 0) -> Usage:
        code = assembly.partition(f"\n{symbol}:")[2].partition(".Lfunc_end")[0]
        widths = [(kind, _width(suffix)) for kind, suffix in _ACCESS.findall(code)]
        records = assembly.partition("amdhsa.kernels:")[2].split("\n  - ")
        record = next(text for text in records if re.search(rf"\.symbol: +{symbol}\.kd", text))
        fields = {name: int(n) for name, n in re.findall(r"\.(\w+): +(\d+)\n", record)}
        return cls(
            widest_load=max((size for kind, size in widths if kind == "load"), default=0),
            widest_store=max((size for kind, size in widths if kind == "store"), default=0),
            registers=fields["vgpr_count"],
            lds_bytes=fields["group_segment_fixed_size"] + dynamic_lds,
            scratch_bytes=fields["private_segment_fixed_size"],
            spills=fields["vgpr_spill_count"] + fields["sgpr_spill_count"],
        )


def _width(suffix: str) -> int:
    """The bytes of a CDNA suffix such as `dwordx4`, or of an RDNA one such as `b128`."""
    if named := re.search(r"(byte|short|dword)(?:x(\d))?", suffix):
        return _NAMED_WIDTHS[named[1]] * int(named[2] or 1)
    return int(re.findall(r"[bui](\d+)", suffix)[-1]) // 8


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    folders = [BENCHMARKS / "kernels", BENCHMARKS / "unseen"]
    parser.add_argument("paths", nargs="*", type=Path, default=folders, help="files or folders")
    parser.add_argument("--target", default="gfx942", help="an AMD chip (default: gfx942)")
    parser.add_argument("--mlir-opt", default="mlir-opt", help="upstream's mlir-opt")
    args = parser.parse_args()
    upstream, worse = Upstream(args.target, args.mlir_opt), list[str]()
    print("| Kernel | Widest load | Widest store | VGPRs | LDS bytes | Scratch bytes |")
    print("|---|---|---|---|---|---|")
    for workload in find_workloads(args.paths):
        program = lowerdeck.compile(workload.source, args.target)
        [spec] = program.specs
        theirs = Usage.read(upstream.assembly(workload.source), spec.name)
        entries = [Usage.read(program.assembly, e.symbol, e.shared_bytes) for e in spec.entries]
        columns = ("widest_load", "widest_store", "registers", "lds_bytes", "scratch_bytes")
        cells = (f"{getattr(theirs, name)} → {getattr(entries[0], name)}" for name in columns)
        print(f"| {workload.name} | {' | '.join(cells)} |")
        worse += (
            entry.symbol
            for entry, ours in zip(spec.entries, entries, strict=True)
            if ours.spills > theirs.spills or ours.scratch_bytes > theirs.scratch_bytes
        )
    print(f"\nEntries with new spills or scratch memory: {', '.join(worse) or 'none'}")
    return 1 if worse else 0


if __name__ == "__main__":
    sys.exit(run_command(main))
