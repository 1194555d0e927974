"""Definitions of the two ROCm library functions that nearly every AMD kernel calls.

Linking the library for them would take longer than compiling a small kernel.
"""

from __future__ import annotations

from lowerdeck import ir

# The type and first index of the x, y and z fields among code object 5's implicit arguments:
# `hidden_block_count` and `hidden_group_size`. HIP launches only whole blocks.
_FIELDS = {"__ockl_get_num_groups": ("i32", 0), "__ockl_get_local_size": ("i16", 6)}

_DEFINITION = """
llvm.func internal @{name}(%axis: i32) -> i64 {{
  %arguments = llvm.call_intrinsic "llvm.amdgcn.implicitarg.ptr"() : () -> !llvm.ptr<4>
  %x = llvm.getelementptr inbounds %arguments[{first}] : (!llvm.ptr<4>) -> !llvm.ptr<4>, {type}
  %field = llvm.getelementptr inbounds %x[%axis] : (!llvm.ptr<4>, i32) -> !llvm.ptr<4>, {type}
  %size = llvm.load %field invariant : !llvm.ptr<4> -> {type}
  %wide = llvm.zext %size : {type} to i64
  llvm.return %wide : i64
}}"""


def define_launch_queries(module: ir.Operation) -> None:
    """Replaces the declarations of those functions in a module that is about to be serialized."""
    symbols = ir.SymbolTable(module)
    for name, (type_, first) in _FIELDS.items():
        if name in symbols:
            symbols.erase(symbols[name])
            definition = ir.Operation.parse(_DEFINITION.format(name=name, type=type_, first=first))
            definition.clone(ir.InsertionPoint(ir.body(module)))
