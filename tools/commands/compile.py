"""Compiles MLIR files to assembly, binaries or bundles.

One file and one target go to standard output, or to the file that -o names. More go to the folder
that -o names (default: the current one), as NAME.CHIP.EXTENSION, and are compiled in parallel.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from lowerdeck.errors import CommandLineError, Error, FileError
from lowerdeck.files import SPLIT_MARKER, Source, make_folder
from lowerdeck.jobs.job import Job
from lowerdeck.targets import get_target
from lowerdeck.tools.compile_arguments import add_compile_arguments, compile_options
from lowerdeck.tools.outputs import refuse_overwriting
from lowerdeck.tools.reporting import isolation, report, write_output
from lowerdeck.tools.tracing import add_trace_argument, traced

if TYPE_CHECKING:
    from lowerdeck.pipelines.pipeline import Hook


class _Format(NamedTuple):
    output: str
    extensions: dict[str, str]
    is_text: bool = True


_FORMATS = {
    "asm": _Format("assembly", {"nvvm": "ptx", "rocdl": "s"}),
    "binary": _Format("binary", {"nvvm": "cubin", "rocdl": "hsaco"}, is_text=False),
    "llvm": _Format("llvm", {"nvvm": "ll", "rocdl": "ll"}),
    "mlir": _Format("mlir", {"nvvm": "mlir", "rocdl": "mlir"}),
    "gpu-binary": _Format("gpu_binary", {"nvvm": "mlir", "rocdl": "mlir"}),
    "bundle": _Format("bundle", {"nvvm": "bundle", "rocdl": "bundle"}, is_text=False),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", metavar="FILE", help="MLIR text or bytecode; - for standard input")
    add(
        "--target",
        required=True,
        nargs="+",
        action="extend",
        metavar="CHIP",
        help="chips, such as sm_90 and gfx942",
    )
    add(
        "--emit",
        choices=_FORMATS,
        default="asm",
        help="PTX or AMD assembly (default), a cubin or an HSACO, LLVM IR, LLVM-dialect MLIR, "
        "host code with gpu.binary ops, or a bundle for `lowerdeck run` and `lowerdeck.load`",
    )
    add("-o", dest="output", metavar="OUT", help="the output file or folder")
    add_compile_arguments(parser)
    add("--split-input-file", action="store_true", help=f"compile each '{SPLIT_MARKER}' part alone")
    add_trace_argument(parser)
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add("-j", "--jobs", type=int, metavar="N", help="processes to use (default: one a core)")


def run(args: argparse.Namespace) -> int:
    # In `--target CHIP FILE`, the flag takes both words.
    strays = [word for word in args.target[1:] if word == "-" or {".", "/"} & set(word)]
    words = [word for word in args.target if word not in strays]
    chips = list(dict.fromkeys(chip for word in words for chip in word.split(",")))
    for chip in chips:
        get_target(chip)
    if args.jobs is not None and args.jobs < 1:
        raise CommandLineError("--jobs is at least 1")
    if not (files := list(dict.fromkeys([*args.files, *strays]))):
        raise CommandLineError("name a file to compile, or - for standard input")
    is_folder = bool(args.output) and (os.path.isdir(args.output) or args.output.endswith("/"))
    if len(files) == len(chips) == 1 and not is_folder:
        command = partial(_to_one_output, args, files[0], chips[0])
        return traced(args, files[0], f"{files[0]} for {chips[0]}", command)
    if args.trace:
        raise CommandLineError("--trace needs one file, one target and no output folder")
    return _to_folder(args, files, chips)


def _jobs(args: argparse.Namespace, file: str, chip: str) -> list[Job]:
    source = Source.read(file)
    parts = source.split() if args.split_input_file else [source]
    cache = not (args.no_cache or args.trace)
    return [Job.of(part, chip, cache=cache, **compile_options(args)) for part in parts]


def _to_one_output(args: argparse.Namespace, file: str, chip: str, hooks: list[Hook]) -> int:
    emit, jobs = _FORMATS[args.emit], _jobs(args, file, chip)
    if not emit.is_text and len(jobs) > 1:
        raise CommandLineError(f"each part needs its own {args.emit}: give -o a folder, as in out/")
    if not emit.is_text and args.output is None and sys.stdout.isatty():
        raise CommandLineError(f"a {args.emit} does not belong on a terminal: give -o")
    refuse_overwriting([args.output], [file])
    outputs, status = [], 0
    for job in jobs:
        try:
            outputs.append(job.output(emit.output, hooks))
        except Error as failure:
            if len(jobs) == 1 or failure.exit_status != 1:
                raise
            status = report(failure)
    if not status or args.output is None:
        write_output(args.output, f"{SPLIT_MARKER}\n".encode().join(outputs))
    return status


def _to_folder(args: argparse.Namespace, files: list[str], chips: list[str]) -> int:
    from lowerdeck.jobs.batch import run_jobs, with_progress

    emit, statuses = _FORMATS[args.emit], [0]
    jobs: dict[str, Job] = {}
    for file, stem in _stems(files):
        try:
            for chip in chips:
                parts = _jobs(args, file, chip)
                for number, job in enumerate(parts, start=1):
                    name = f"{stem}.{number}" if len(parts) > 1 else stem
                    extension = emit.extensions[job.lowering.target.dialect]
                    path = os.path.join(args.output or "", f"{name}.{chip}.{extension}")
                    if jobs.setdefault(path, job) is not job:
                        raise CommandLineError(f"two inputs would both be written to {path}")
        except FileError as unreadable:
            statuses.append(report(unreadable))
    paths = list(jobs)
    refuse_overwriting(paths, files)
    results = run_jobs(list(jobs.values()), emit.output, isolation(args), parallelism=args.jobs)
    for position, result in with_progress(results, len(jobs)):
        if isinstance(result, Error):
            job = jobs[paths[position]]
            statuses.append(report(result))
            print(
                f"note: while compiling {job.source.name} for {job.lowering.chip}", file=sys.stderr
            )
        else:
            make_folder(os.path.dirname(paths[position]))
            write_output(paths[position], result)
    return max(statuses)


def _stems(files: list[str]) -> Iterator[tuple[str, str]]:
    """Each file with its name; with its folders too, if the names alone would clash."""
    stems = [os.path.splitext(os.path.abspath("stdin" if f == "-" else f))[0] for f in files]
    if len({os.path.basename(stem) for stem in stems}) == len(stems):
        return zip(files, map(os.path.basename, stems), strict=True)
    root = os.path.commonpath([os.path.dirname(stem) for stem in stems])
    return zip(files, (os.path.relpath(stem, root) for stem in stems), strict=True)
