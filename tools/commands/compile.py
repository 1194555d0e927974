"""Compiles MLIR files to assembly, binaries or bundles."""

from __future__ import annotations

import argparse

from lowerdeck.files import Source
from lowerdeck.tools.compile_arguments import add_compile_arguments, compile_options
from lowerdeck.tools.reporting import write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file")
    parser.add_argument("--target", required=True)
    parser.add_argument("--emit", choices=("asm", "binary", "llvm", "mlir"), default="asm")
    parser.add_argument("-o", dest="output")
    add_compile_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from lowerdeck.driver.compiler import compile

    program = compile(Source.read(args.file), args.target, **compile_options(args))
    write_output(args.output, getattr(program.code, args.emit.replace("asm", "assembly")))
    return 0
