"""The flags that say what to run and what to expect, shared by every command that runs code."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

from lowerdeck.errors import CommandLineError

if TYPE_CHECKING:
    from lowerdeck.runtime.comparison import Tolerance
    from lowerdeck.runtime.invocation import Invocation
    from lowerdeck.runtime.spec import Dim3


def add_launch_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("what to run")
    choice = group.add_mutually_exclusive_group()
    choice.add_argument("--entry", metavar="FUNC", help="the host function (default: main)")
    choice.add_argument("--kernel", metavar="NAME", help="a kernel to launch once, instead")
    for name, meaning in [
        ("grid", "the blocks of that launch"),
        ("block", "the threads of each block"),
        ("cluster", "the blocks of each cluster"),
    ]:
        group.add_argument(f"--{name}", type=parse_dim3, metavar="X[,Y[,Z]]", help=meaning)
    group.add_argument(
        "--dynamic-shared-bytes",
        type=parse_natural,
        metavar="N",
        help="the size of that launch's gpu.dynamic_shared_memory",
    )
    group.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="VALUE",
        help="the next argument: @x.npy, 4x8xf32=1.5, 3xi32=1,2,3, 4x8xf32=random or f32=2; "
        "those left out are random",
    )
    group.add_argument(
        "--input-seed",
        type=parse_natural,
        default=0,
        metavar="N",
        help="of random inputs (default: 0)",
    )


def invocation_from(args: argparse.Namespace) -> Invocation:
    from lowerdeck.runtime.invocation import Invocation

    inputs, seed = tuple(args.input), args.input_seed
    if args.kernel is None:
        for name in ("grid", "block", "cluster", "dynamic_shared_bytes"):
            if getattr(args, name) is not None:
                raise CommandLineError(f"--{name.replace('_', '-')} needs --kernel")
        return Invocation(entry=args.entry or "main", inputs=inputs, seed=seed)
    if args.grid is None or args.block is None:
        raise CommandLineError("--kernel needs --grid and --block")
    return Invocation(
        kernel=args.kernel,
        grid=args.grid,
        block=args.block,
        cluster=args.cluster,
        dynamic_shared_bytes=args.dynamic_shared_bytes or 0,
        inputs=inputs,
        seed=seed,
    )


def add_tolerance_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "tolerance",
        "Values agree if |actual - expected| <= atol + rtol * |expected|. With neither flag both "
        "are 1e-12 for f64, 1e-5 for f32, 2e-3 for f16, 1.6e-2 for bf16, and otherwise 0.",
    )
    group.add_argument("--atol", type=_tolerance, metavar="X", help="absolute tolerance")
    group.add_argument("--rtol", type=_tolerance, metavar="X", help="relative tolerance")


def tolerance_from(args: argparse.Namespace) -> Tolerance:
    from lowerdeck.runtime.comparison import Tolerance

    return Tolerance(args.atol, args.rtol)


def parse_natural(text: str) -> int:
    if not (text.strip().isdecimal() and len(text) < 20):
        raise argparse.ArgumentTypeError(f"expected a whole number, got {text!r}")
    return int(text)


def parse_dim3(text: str) -> Dim3:
    sizes = [parse_natural(part) for part in text.split(",")]
    if len(sizes) > 3:
        raise argparse.ArgumentTypeError(f"expected at most three sizes, got {text!r}")
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def _tolerance(text: str) -> float:
    try:
        if 0 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number that is not negative, got {text!r}")
