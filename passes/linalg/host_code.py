"""Finds the host functions that the linalg passes work on, and edits that both passes make."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.kernel import SCHEDULE


def host_ops(root: ir.Operation) -> list[ir.Operation]:
    """The ops under `root` that are not inside a `gpu.launch` or the body of a linalg op."""
    found: list[ir.Operation] = []
    advance, skip = ir.WalkResult.ADVANCE, ir.WalkResult.SKIP

    def visit(op: ir.Operation) -> object:
        found.append(op)
        return skip if op.name.startswith(("gpu.", "linalg.")) else advance

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def functions_with(module: ir.Operation, *prefixes: str) -> list[ir.Operation]:
    """The host functions that have an op whose name starts with one of `prefixes`."""
    found = [
        function
        for function in functions(module)
        if any(op.name.startswith(prefixes) for op in host_ops(function))
    ]
    on_device = _called_from_launches(module) if found else set()
    return [function for function in found if ir.symbol_name(function) not in on_device]


def functions_with_tensors(module: ir.Operation) -> list[ir.Operation]:
    found = functions_with(module, "tensor.", "bufferization.to_", "bufferization.alloc_")
    for function in functions(module):
        signature = ir.attribute(function, "function_type")
        takes_tensors = any(map(ir.is_tensor, [*signature.inputs, *signature.results]))
        if takes_tensors and len(function.regions[0].blocks) and function not in found:
            found.append(function)
    return found


def functions(module: ir.Operation) -> list[ir.Operation]:
    return [op for op in ir.ops_in(ir.body(module)) if op.name == "func.func"]


def inline_calls(module: ir.Operation) -> None:
    """Lets fusion see across calls, and brings callees into the bodies that become kernels."""
    if any(ir.find(function, "func.call") for function in functions(module)):
        ir.run_native(module, "inline")


def assign(name: str, source: ir.Value, target: ir.Value) -> ir.Operation:
    """Builds a `linalg.copy` or a `linalg.fill`."""
    results = [] if ir.is_memref(target.type) else [target.type]
    op = build.op(name, [source, target], results, regions=1, segments=(1, 1))
    types = [target.type.element_type] * 2
    build.fill_region(op.regions[0], types, lambda new, _: [new], "linalg.yield")
    return op


def copy_with_linalg(function: ir.Operation) -> None:
    """Makes each `memref.copy` an op that becomes a kernel, and fuses as any other."""
    for op in host_ops(function):
        if op.name == "memref.copy" and all(isinstance(v.type, ir.MemRefType) for v in op.operands):
            with build.before(op):
                assign("linalg.copy", *op.operands)
            op.erase()


@contextmanager
def keeping_schedules(function: ir.Operation) -> Iterator[None]:
    """MLIR's linalg rewrites drop attributes and keep locations, so schedules travel in those."""
    tags: dict[str, tuple[ir.Location, ir.Attribute]] = {}
    for op in host_ops(function):
        if SCHEDULE in op.attributes:
            tag = ir.Location.name(f"{SCHEDULE}.{len(tags)}", op.location)
            tags[str(tag)] = (op.location, op.attributes[SCHEDULE])
            op.location = tag
    yield
    for op in ir.walk(function) if tags else ():
        if str(op.location) in tags:
            op.location, schedule = tags[str(op.location)]
            if op.name.startswith("linalg.") and op.name not in ("linalg.yield", "linalg.index"):
                op.attributes[SCHEDULE] = schedule


def _called_from_launches(module: ir.Operation) -> set[str]:
    by_name = {ir.symbol_name(function): function for function in functions(module)}
    callers = [op for f in by_name.values() for op in host_ops(f) if op.name == "gpu.launch"]
    called: set[str] = set()
    while callers:
        callees = {ir.attribute(call, "callee") for call in ir.find(callers.pop(), "func.call")}
        callers += (by_name[name] for name in callees - called)
        called |= callees
    return called
