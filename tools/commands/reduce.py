"""Shrinks a failing pipeline and its input, keeping the IR valid and the failure the same.

The failure is a crash or an error, unless --wrong-result or --test says otherwise. The output is a
reproducer. It is rewritten at each improvement, so an interrupt loses nothing.
"""

from __future__ import annotations

import argparse
import os
import shlex
import sys
import tempfile
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from lowerdeck.errors import CommandLineError
from lowerdeck.files import Source
from lowerdeck.tools import debug_arguments
from lowerdeck.tools.compile_arguments import add_compile_arguments
from lowerdeck.tools.outputs import refuse_overwriting
from lowerdeck.tools.progress import progress_counter
from lowerdeck.tools.reporting import write_output

if TYPE_CHECKING:
    from lowerdeck.debug.reduction.oracles import Oracle
    from lowerdeck.debug.reduction.reducer import Reducer, Size
    from lowerdeck.debug.reproducer import Reproducer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a reproducer; or MLIR, with --pass-pipeline or --target")
    add("-o", dest="output", metavar="OUT", help="the result, or - (default: NAME.reduced.mlir)")
    add("--target", metavar="CHIP", help="the chip; a reproducer knows its own")
    debug_arguments.add_search_arguments(parser)
    failure = parser.add_mutually_exclusive_group()
    failure.add_argument(
        "--wrong-result", action="store_true", help="keep the pipeline changing the results"
    )
    failure.add_argument(
        "--test",
        metavar="COMMAND",
        help="keep this command exiting with 0; it gets each candidate's path as its last argument",
    )
    add_compile_arguments(parser)
    debug_arguments.add_experiment_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lowerdeck import ir
    from lowerdeck.debug.parallel import core_count
    from lowerdeck.debug.reduction.oracles import Case
    from lowerdeck.debug.reduction.reducer import Reducer

    stem = "stdin" if args.file == "-" else os.path.splitext(os.path.basename(args.file))[0]
    output = args.output or f"{stem}.reduced.mlir"
    refuse_overwriting([output], [args.file, *args.plugins])
    debug_arguments.load_plugins(args)
    ir.default_context().allow_unregistered_dialects = True
    original = _read(args)
    with tempfile.TemporaryDirectory(prefix="lowerdeck-reduce-") as folder:
        case = Case(original.ir, original.load_pipeline())
        reducer = Reducer(case, _oracle(args, original, folder), args.jobs or core_count())
        print(f"keeping: {reducer.failure}\nfrom {_describe(reducer.size)}", file=sys.stderr)
        _reduce(reducer, original, output)
    return 0


def _read(args: argparse.Namespace) -> Reproducer:
    from lowerdeck.debug.reproducer import Reproducer, versions
    from lowerdeck.passes.serialize_kernels import SerializeKernels
    from lowerdeck.pipelines.pipeline import Pipeline

    source, launch = Source.read(args.file), debug_arguments.experiment_flags(args)
    if Reproducer.is_one(source):
        found = Reproducer.parse(source)
        if args.pass_pipeline is not None:
            found = replace(found, pipeline=args.pass_pipeline)
    elif args.pass_pipeline is None and args.target is None:
        if args.test is None:
            raise CommandLineError(
                f"{source.name} is not a reproducer: give --pass-pipeline, --target or --test"
            )
        found = Reproducer(_text(source), "")
    else:
        pipeline = debug_arguments.pipeline_from(args)
        if args.pass_pipeline is None and not args.wrong_result:
            pipeline = Pipeline.of(pipeline, SerializeKernels(args.target, specialised=True))
        found = Reproducer(_text(source), str(pipeline))
    if launch and not (args.wrong_result or found.launch):
        raise CommandLineError(f"{launch[0].partition('=')[0]} needs --wrong-result")
    return replace(
        found,
        target=args.target or found.target,
        versions=versions(),
        plugins=args.plugins or found.plugins,
        launch=launch or found.launch or ["--entry=main"] * args.wrong_result,
    )


def _text(source: Source) -> str:
    from lowerdeck import ir

    return source.content if isinstance(source.content, str) else ir.to_text(ir.parse(source))


def _oracle(args: argparse.Namespace, original: Reproducer, folder: str) -> Oracle:
    from lowerdeck.debug.reduction import oracles

    if args.test is not None:
        return oracles.Script(_command(args.test), original, folder)
    if not original.launch:
        return oracles.CompilerFailure(args.pass_timeout)
    if not original.target:
        raise CommandLineError("a wrong result needs --target")
    flags = debug_arguments.parse_experiment_flags(original.launch)
    return oracles.WrongResult(debug_arguments.experiment_from(flags, original.target))


def _command(text: str) -> list[str]:
    if os.path.isfile(text):
        return [os.path.abspath(text)]
    try:
        if words := shlex.split(text):
            return words
    except ValueError as failure:
        raise CommandLineError(f"in --test: {failure}") from None
    raise CommandLineError("--test needs a command")


def _reduce(reducer: Reducer, original: Reproducer, output: str) -> None:
    def save() -> None:
        text, pipeline = reducer.best
        best = replace(original, ir=text, pipeline=str(pipeline), failure=reducer.failure)
        write_output(output, str(best))

    # Where there is no terminal to redraw, progress is a line each time the ops are halved.
    shown, saved = reducer.size, None
    try:
        with closing(reducer.run()) as tries, progress_counter("reducing", "tries") as bar:
            for activity in tries:
                if output != "-" and reducer.size != saved:
                    save()
                    saved = reducer.size
                bar.set_description(f"{_describe(reducer.size)}; trying {activity}", refresh=False)
                bar.update()
                if bar.disable and 0 < 2 * reducer.size.ops <= shown.ops:
                    shown = reducer.size
                    print(f"  at {_describe(shown)}", file=sys.stderr)
    finally:
        save()
        print(f"to {_describe(reducer.size)}, in {output}", file=sys.stderr)


def _describe(size: Size) -> str:
    amount = (
        f"{size.ops:,} op{'s' * (size.ops != 1)}" if size.ops else f"{size.characters:,} characters"
    )
    return f"{amount} and {size.passes} pass{'es' * (size.passes != 1)}"
