"""The instruction set. Importing a module of this package enters its rules in the table."""

from __future__ import annotations

import re

from lowerdeck import ir
from lowerdeck.simulator.instructions import (  # noqa: F401
    aggregates,
    async_copies,
    atomics,
    barriers,
    buffers,
    c_library,
    cluster_barriers,
    floats,
    integers,
    loads,
    math_library,
    matrix_cores,
    mbarriers,
    pointers,
    printing,
    registers,
    shuffles,
    small_floats,
    tensor_cores,
    warpgroups,
)

_ASSEMBLY_OPCODE = re.compile(r"(?:^|[;{:]\s)\s*(?:@\S+\s+)?(?!setp\b)([a-z][\w.:]*)", re.MULTILINE)


def instruction_name(operation: ir.Operation) -> str:
    """The name under which the table has the rule for `operation`."""
    name, attributes = str(operation.name), operation.attributes
    if name == "llvm.call":
        return str(attributes["callee"].value) if "callee" in attributes else "an indirect call"
    if name == "llvm.call_intrinsic":
        return str(attributes["intrin"].value)
    if name == "llvm.inline_asm":
        opcode = _ASSEMBLY_OPCODE.search(attributes["asm_string"].value)
        return f"asm {opcode[1]}" if opcode else "asm"
    return name
