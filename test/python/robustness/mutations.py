"""Feeds the commands damaged input. Run as a script for a long run: mutations.py COUNT [SEED]."""

import os
import random
import re
import resource
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import lowerdeck
from lowerdeck.runtime import bundle
from lowerdeck.tools import main, opt

ROOT = Path(__file__).parents[3]
SOURCES = [
    path
    for folder in ("benchmarks/kernels", "benchmarks/linalg", "test/cases")
    for path in sorted((ROOT / folder).glob("*.mlir"))
]
AXPY = ROOT / "benchmarks/kernels/axpy_f32.mlir"
PIPELINES = [
    "builtin.module(gpu.module(gpu.func(cse),drop-shared-memory-deallocs),canonicalize{top-down=0})",
    'lower-to-nvvm{chip=sm_80 opt-level=1 passes="cse,canonicalize" last-stage=memory}',
    "cast-address-spaces,convert-to-dynamic-shared-memory{chip=gfx942},lower-to-rocdl,check-leaks",
]
VALUES = ["8xf32=1.5", "8xf32=random", "4xf32=1,2,3,4", "2x4xf32=-1e3", "@x.npy"]
NUMBERS = ["0", "1", "-1", "3", "33", "1025", "2147483648", "9223372036854775807", "1e99", "?"]
TYPES = ["i1", "i4", "i8", "i64", "i128", "ui8", "f16", "bf16", "f64", "f8E5M2", "f80", "index"]

MEMORY_BYTES = 8 << 30
SECONDS = 60

_TOKEN = re.compile(r"[%@#!]?[A-Za-z_][\w.]*|\d+|\s+|.", re.S)


def mutate_text(text, chance):
    """Damage of any kind, and edits that tend to leave the text valid, and so go deeper."""
    tokens = _TOKEN.findall(text)
    at = chance.randrange(len(tokens))
    kind = chance.randrange(8)
    if kind == 0:
        del tokens[at : at + chance.choice([1, 1, 5, len(tokens)])]
    elif kind == 1:
        tokens.insert(at, chance.choice([*tokens, *'(){}<>[]"\\=,é']) * chance.choice([1, 1, 999]))
    elif kind == 2:
        lines = text.split("\n")
        lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
        return "\n".join(lines)
    elif kind == 3:
        return text.replace(chance.choice(["f32", "f16", "i32", "i8"]), chance.choice(TYPES))
    elif kind in (4, 5) and (numbers := [token for token in tokens if token.isdigit()]):
        return re.sub(rf"(?<![\w.]){chance.choice(numbers)}(?!\d)", chance.choice(NUMBERS), text)
    else:
        like = [i for i, token in enumerate(tokens) if token[0] == "%"] or range(len(tokens))
        tokens[chance.choice(like)] = tokens[chance.choice(like)]
    return "".join(tokens)


def mutate_bytes(data, chance):
    at = chance.randrange(len(data))
    return data[:at] + chance.choice([b"", chance.randbytes(1) + data[at + 1 :], data[at + 9 :]])


def make_case(seed, stored):
    """Writes the case's files to the current folder, and returns its command."""
    chance = random.Random(seed)
    kind = chance.random()
    inputs = ["--device=sim", "--input=8xf32=1", "--input=8xf32=2"]
    if kind < 0.64:
        Path("in.mlir").write_text(mutate_text(chance.choice(SOURCES).read_text(), chance))
        chip = chance.choice(["sm_80", "sm_90a", "gfx942", "gfx1100"])
        return main.main, ["compile", "in.mlir", "--target", chip, "--no-cache"]
    if kind < 0.76:
        return opt.main, [str(AXPY), f"-p={mutate_text(chance.choice(PIPELINES), chance)}"]
    if kind < 0.88:
        Path("in.bundle").write_bytes(stored)
        value = mutate_text(chance.choice(VALUES), chance)
        return main.main, ["run", "in.bundle", *inputs[:2], f"--input={value}"]
    Path("in.bundle").write_bytes(mutate_bytes(stored, chance))
    return main.main, ["run", "in.bundle", *inputs]


def run_capped(command, argv):
    """The exit status and the messages of a command, run in a fork of this warm process."""
    sys.stdout.flush()
    with tempfile.TemporaryFile() as messages:
        child = os.fork()
        if child == 0:
            try:
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                os.dup2(messages.fileno(), 2)
                sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
                resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(SECONDS)
                os._exit(command([*argv, f"--pass-timeout={SECONDS // 3}"]))
            except SystemExit as usage:
                os._exit(usage.code)
            finally:
                os._exit(99)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        messages.seek(0)
        return status, messages.read().decode(errors="replace")


def outcomes(seeds):
    """Yields each seed with `result`, `message`, `crash report` or `fault`, and its messages."""
    stored = bundle.to_bytes(lowerdeck.compile(AXPY, cache=False))
    for source in SOURCES[::4]:  # The forks then have nothing left to import.
        lowerdeck.compile(source, "gfx942", cache=False, last_stage="legalize")
    start = os.getcwd()
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                status, printed = run_capped(*make_case(seed, stored))
            finally:
                os.chdir(start)
        is_ours = "Traceback" in printed or "made this invalid IR" in printed
        is_clear = status in (1, 2) and "error: " in printed and not is_ours
        if status == 70 and "--run-reproducer" in printed:
            yield seed, "crash report", printed
        else:
            yield seed, "result" if status == 0 else "message" if is_clear else "fault", printed


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else 0
    tally = Counter()
    for seed, verdict, printed in outcomes(range(first, first + int(sys.argv[1]))):
        tally[verdict] += 1
        if verdict in ("crash report", "fault"):
            print(f"seed {seed}: {printed[:600] or 'no message'}", flush=True)
    print(dict(tally))
    sys.exit(bool(tally["fault"] or tally["crash report"]))
