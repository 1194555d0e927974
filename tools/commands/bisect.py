"""Names the first pass that changes a program's results, or brings in NaN, Inf or a race.

The IR after each pass is lowered at -O0, run, and compared with the input. A finding makes the
exit status 1.
"""

from __future__ import annotations

import argparse
import shlex
from dataclasses import replace
from typing import TYPE_CHECKING

from lowerdeck.errors import CompileError
from lowerdeck.files import Source
from lowerdeck.tools import debug_arguments
from lowerdeck.tools.compile_arguments import add_compile_arguments
from lowerdeck.tools.outputs import refuse_overwriting
from lowerdeck.tools.progress import progress_counter
from lowerdeck.tools.reporting import EXIT_FINDINGS

if TYPE_CHECKING:
    from lowerdeck.debug.bisection.verdict import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="MLIR text or bytecode; - for standard input")
    add("--target", required=True, metavar="CHIP", help="a chip, such as sm_90 or gfx942")
    debug_arguments.add_search_arguments(parser)
    add("--against", metavar="TEXT", help="a second pipeline, to compare the first with")
    add("-o", dest="output", metavar="OUT", help="write a reproducer for `lowerdeck reduce`")
    add(
        "--expected-output",
        action="append",
        default=[],
        metavar="VALUE",
        help="what the next output must be, as for `lowerdeck run`; it checks the -O0 lowering too",
    )
    add_compile_arguments(parser)
    debug_arguments.add_experiment_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lowerdeck.debug.bisection.search import bisect, compare_pipelines
    from lowerdeck.debug.bisection.snapshots import Runner
    from lowerdeck.debug.parallel import core_count
    from lowerdeck.pipelines.pipeline import Pipeline

    refuse_overwriting([args.output], [args.file, *args.plugins])
    experiment = debug_arguments.experiment_from(args, args.target)
    experiment = replace(experiment, expected=args.expected_output)
    debug_arguments.load_plugins(args)
    source, pipeline = Source.read(args.file), debug_arguments.pipeline_from(args)
    with progress_counter("bisecting", "steps") as bar:
        runner = Runner(experiment, args.pass_timeout, args.jobs or core_count(), bar.update)
        try:
            if args.against is None:
                verdict = bisect(source, pipeline, runner)
            else:
                verdict = compare_pipelines(source, pipeline, Pipeline.parse(args.against), runner)
        except CompileError as refusal:
            refusal.sources.update(source.texts)
            raise
    print(verdict.render(source.texts))
    if args.output and verdict.step:
        _save_reproducer(args, verdict)
    return 0 if verdict.kind == "sound" else EXIT_FINDINGS


def _save_reproducer(args: argparse.Namespace, verdict: Verdict) -> None:
    from lowerdeck import ir
    from lowerdeck.debug.experiment import load
    from lowerdeck.debug.reproducer import Reproducer, versions

    reproducer = Reproducer(
        ir=ir.to_text(load(verdict.before), locations=True),
        pipeline=f"builtin.module({verdict.step})",
        failure=verdict.message,
        target=args.target,
        versions=versions(),
        plugins=args.plugins,
        launch=debug_arguments.experiment_flags(args) or ["--entry=main"],
    )
    reproducer.save(args.output)
    command = ["lowerdeck", "reduce", args.output, *reproducer.plugin_flags]
    print(f"\nshrink it with: {shlex.join(command)}")
