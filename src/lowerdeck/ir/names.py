"""The names that the source gives to function arguments, which the parser forgets."""

from __future__ import annotations

import re

from lowerdeck import ir

_ARGUMENT = re.compile(rb"%([\w$.\-]+)\s*:")


def name_arguments(module: ir.Operation, text: str) -> None:
    """Keeps each argument's name in its location, for messages about launches."""
    lines = text.encode().split(b"\n")
    for function in [*ir.ops_in(ir.body(module)), *ir.kernels(module)]:
        if function.name not in ir.FUNCTIONS or not function.regions[0].blocks:
            continue
        for argument in ir.body(function).arguments:
            place = argument.location
            if not (place.is_a_file() and 0 < place.start_line <= len(lines)):
                continue
            if found := _ARGUMENT.match(lines[place.start_line - 1], max(place.start_col - 1, 0)):
                argument.set_location(ir.Location.name(found[1].decode(), place, module.context))


def argument_name(argument: ir.Value) -> str:
    """The name from the source, or else the one that MLIR would print."""
    place = argument.location
    return str(place.name_str) if place.is_a_name() else f"arg{argument.arg_number}"
