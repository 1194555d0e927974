"""What `lowerdeck-opt` does once its command line is read and MLIR is loaded."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from functools import partial

from lowerdeck import ir
from lowerdeck.debug.reproducer import Reproducer
from lowerdeck.errors import CommandLineError, CompileError, Diagnostic, UsageError, unknown_name
from lowerdeck.files import SPLIT_MARKER, Source
from lowerdeck.ir import native_passes
from lowerdeck.pipelines import registry
from lowerdeck.pipelines.expectations import mismatches
from lowerdeck.pipelines.hooks import PrintIR, Timing
from lowerdeck.pipelines.pipeline import Hook, Pipeline
from lowerdeck.pipelines.plugins import load_plugin
from lowerdeck.pipelines.reference import pass_list
from lowerdeck.tools.reporting import EXIT_FINDINGS, write_output
from lowerdeck.tools.tracing import traced


def run(args: argparse.Namespace) -> int:
    for plugin in args.plugins:
        load_plugin(plugin)
    if args.list_passes:
        print(pass_list())
        return 0
    if args.emit_bytecode and args.split_input_file:
        raise CommandLineError("one bytecode file cannot hold the parts of --split-input-file")
    is_lenient = args.allow_unregistered_dialect or args.run_reproducer
    ir.default_context().allow_unregistered_dialects = is_lenient
    pipeline = _pipeline(args)
    source = Source.read(args.file)
    if args.run_reproducer:
        if pipeline:
            raise CommandLineError("a reproducer brings its own pipeline")
        pipeline = Reproducer.parse(source).load_pipeline()
    if args.dump_pass_pipeline:
        print(pipeline, file=sys.stderr)
    return traced(args, args.file, source.name, partial(_run_parts, args, source, pipeline))


def _run_parts(
    args: argparse.Namespace, source: Source, pipeline: Pipeline, tracers: list[Hook]
) -> int:
    timing = Timing()
    hooks = [*tracers, *_hooks(args, pipeline, timing)]
    outputs, failed = [], False
    for part in source.split(args.split_input_file) if args.split_input_file else [source]:
        output, diagnostics = _process(args, part, pipeline, hooks, timing)
        outputs.append(output)
        for diagnostic in _to_print(args, part, diagnostics):
            print(diagnostic.render(source.texts), file=sys.stderr)
            failed |= diagnostic.severity == "error"
    # The good parts of a split file still go to a pipe, but a file is never half replaced.
    if not failed or args.output in (None, "-"):
        write_output(args.output, f"{SPLIT_MARKER}\n".encode().join(outputs))
    if args.mlir_timing:
        print(timing.report(), file=sys.stderr)
    return EXIT_FINDINGS if failed else 0


def _pipeline(args: argparse.Namespace) -> Pipeline:
    flags = []
    for name, options in args.passes:
        if not registry.exists(name):
            native_passes.refuse_if_upstream_only(name)
            known = [*registry.names(), *args.own_flags]
            raise UsageError(unknown_name("pass or option", name, known))
        flags.append(registry.resolve(name, options, nest=True))
    if args.pass_pipeline is None:
        return Pipeline.of(*flags)
    if flags:
        raise CommandLineError("give passes as flags or in --pass-pipeline, not both")
    return Pipeline.parse(args.pass_pipeline)


def _hooks(args: argparse.Namespace, pipeline: Pipeline, timing: Timing) -> list[Hook]:
    every = {step.name for step in pipeline}
    for name in (*args.mlir_print_ir_before, *args.mlir_print_ir_after):
        if name not in every and not registry.exists(name):
            raise UsageError(unknown_name("pass", name, registry.names()))
    printer = PrintIR(
        sys.stderr,
        before=every if args.mlir_print_ir_before_all else args.mlir_print_ir_before,
        after=every if args.mlir_print_ir_after_all else args.mlir_print_ir_after,
        locations=args.mlir_print_debuginfo,
        generic=args.mlir_print_op_generic,
    )
    hooks: list[Hook] = [printer] if printer.before or printer.after else []
    return [*hooks, timing] if args.mlir_timing else hooks


def _process(
    args: argparse.Namespace, part: Source, pipeline: Pipeline, hooks: list[Hook], timing: Timing
) -> tuple[bytes, list[Diagnostic]]:
    with ir.collect_diagnostics() as diagnostics:
        try:
            with timing.measure("Parser"):
                module = ir.parse(part)
            pipeline.run(module, hooks)
        except CompileError as refusal:
            return b"", [*diagnostics, *refusal.diagnostics]
    with timing.measure("Output"):
        if args.emit_bytecode:
            return ir.to_bytecode(module), diagnostics
        text = module.get_asm(
            enable_debug_info=args.mlir_print_debuginfo,
            print_generic_op_form=args.mlir_print_op_generic,
            use_local_scope=args.mlir_print_local_scope,
        )
        return f"{text.rstrip()}\n\n".encode(), diagnostics


def _to_print(
    args: argparse.Namespace, part: Source, diagnostics: list[Diagnostic]
) -> list[Diagnostic]:
    text = part.texts.get(part.name, "")
    # A whole pipeline remarks on most kernels, so remarks count only where they are asked for.
    if not (args.remarks or (args.verify_diagnostics and "expected-remark" in text)):
        diagnostics = [found for found in diagnostics if found.severity != "remark"]
    if not args.verify_diagnostics:
        return diagnostics
    if "expected-note" not in text:
        diagnostics = [replace(found, notes=()) for found in diagnostics]
    return mismatches(part.name, text, diagnostics)
