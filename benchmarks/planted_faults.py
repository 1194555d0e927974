"""Compares the verdicts of `lowerdeck check` and compute-sanitizer on benchmarks/faults."""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import lowerdeck
from lowerdeck.driver.checking import check
from lowerdeck.runtime.device import Device
from lowerdeck.simulator.findings import Finding

FAULTS = sorted((Path(__file__).parent / "faults").glob("*.mlir"))
TOOLS = {
    "memcheck": ("--leak-check=full",),
    "racecheck": (),
    "synccheck": (),
    "initcheck": (),
}
_ENDLESS = ("deadlock", "step-limit")
_NO_REPORT = ("Target application", "ERROR SUMMARY", "LEAK SUMMARY", "RACECHECK SUMMARY")


def planted_kind(path: Path) -> str:
    return str(re.findall(r"// Finding: (\S+)", path.read_text())[0])


def run(program: lowerdeck.Program, device: Device | str) -> None:
    program.run("main", np.arange(256, dtype=np.int32), np.zeros(1, np.int32), device=device)


def findings_in(path: Path, chip: str, seed: int | None = None) -> list[Finding]:
    return check(path, chip, run, seeds=[seed], step_limit=20_000)


def sanitizer_report(path: Path, tool: str) -> str | None:
    """The first line of the tool's first report, if it makes one."""
    command = ["compute-sanitizer", f"--tool={tool}", *TOOLS[tool]]
    command += ["--report-api-errors=no", sys.executable, __file__, "--run", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    lines = re.findall(r"^=+ (?!COMPUTE-SANITIZER)(\S.*)", done.stdout, re.MULTILINE)
    # A kernel that faults fails under every tool, which only one of them can explain.
    reports = [line for line in lines if not line.startswith(_NO_REPORT)]
    return f"{tool}: {reports[0][:90]}" if reports else None


def compare() -> None:
    runnable = [path for path in FAULTS if planted_kind(path) not in _ENDLESS]
    with ThreadPoolExecutor() as pool:
        reports = {p: [pool.submit(sanitizer_report, p, tool) for tool in TOOLS] for p in runnable}
    print("| Fault | check | compute-sanitizer |\n|---|---|---|")
    for path in FAULTS:
        ours = sorted({finding.kind for finding in findings_in(path, "sm_90")})
        found = filter(None, (report.result() for report in reports.get(path, ())))
        theirs = "; ".join(found) if path in reports else "not run: it would hang the GPU"
        print(f"| {path.stem} | {', '.join(ours) or 'nothing'} | {theirs or 'nothing'} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--run", type=Path, metavar="FILE", help="only run this file on the GPU")
    if path := parser.parse_args().run:
        run(lowerdeck.compile(path, "sm_90", opt_level=0), "cuda")
    else:
        compare()


if __name__ == "__main__":
    main()
