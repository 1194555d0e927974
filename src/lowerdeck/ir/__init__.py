"""MLIR for lowerdeck: the bindings' own classes, with helpers and diagnostics."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from lowerdeck.ir import bindings
from lowerdeck.ir.diagnostics import (
    collect_diagnostics,
    diagnostic,
    error,
    native_diagnostics,
    remark,
    source_location,
    warning,
)
from lowerdeck.ir.parsing import context_lock, default_context, parse, to_bytecode, to_text
from lowerdeck.ir.rewriting import (
    PatternSet,
    Rewriter,
    add_pattern,
    apply_patterns,
    pass_manager,
    run_native,
    verify,
)
from lowerdeck.ir.traversal import (
    FUNCTIONS,
    ancestor,
    body,
    defining_op,
    find,
    gpu_modules,
    is_kernel,
    kernels,
    op_names,
    ops_in,
    symbol_name,
    terminator,
    users,
    walk,
)
from lowerdeck.ir.values import (
    attribute,
    bit_width,
    constant_int,
    element_type,
    from_attribute,
    is_memref,
    is_tensor,
    is_workgroup_memory,
    to_attribute,
)

__all__ = [
    "FUNCTIONS", "PatternSet", "Rewriter", "add_pattern", "ancestor", "apply_patterns", "attribute",
    "bit_width", "body", "collect_diagnostics", "constant_int", "context_lock", "default_context",
    "defining_op", "diagnostic", "element_type", "error", "find", "from_attribute", "gpu_modules",
    "is_kernel", "is_memref", "is_tensor", "is_workgroup_memory", "kernels", "native_diagnostics",
    "op_names", "ops_in", "parse", "pass_manager", "remark", "run_native", "source_location",
    "symbol_name", "terminator", "to_attribute", "to_bytecode", "to_text", "users", "verify",
    "walk", "warning",
]  # fmt: skip

if TYPE_CHECKING:  # The bindings have no stubs. These are the classes that annotations name.
    AffineExpr: TypeAlias = Any
    AffineMap: TypeAlias = Any
    Attribute: TypeAlias = Any
    Block: TypeAlias = Any
    Context: TypeAlias = Any
    InsertionPoint: TypeAlias = Any
    Location: TypeAlias = Any
    MemRefType: TypeAlias = Any
    Module: TypeAlias = Any
    Operation: TypeAlias = Any
    Region: TypeAlias = Any
    Type: TypeAlias = Any
    Value: TypeAlias = Any
    VectorType: TypeAlias = Any

    # mypy does not consult `__getattr__` for the modules that this one imports.
    ArrayAttr = BoolAttr = DenseI32ArrayAttr = DictAttr = F64Type = FloatAttr = bindings.core
    IntegerAttr = IntegerType = MLIRError = StringAttr = TypeAttr = bindings.core
    RankedTensorType = WalkOrder = WalkResult = bindings.core


def __getattr__(name: str) -> Any:
    """`ir.Operation` and the rest of the bindings' `ir` module."""
    if name.startswith("__"):
        raise AttributeError(name)
    globals()[name] = getattr(bindings.core, name)
    return globals()[name]
