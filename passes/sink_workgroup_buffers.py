from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.aliases import VIEWS, origins
from lowerdeck.analysis.attributions import parameters
from lowerdeck.analysis.control_flow import lookup
from lowerdeck.analysis.shared_memory import is_declaration
from lowerdeck.ir import build
from lowerdeck.passes.base import Pass

_ARGUMENTS_SEGMENT = 11
"""Of a `gpu.launch_func`: after the tokens, three triples of sizes and the dynamic memory."""


class SinkWorkgroupBuffers(Pass):
    """Move the workgroup buffers that host code declares into each launch that uses them.

    Bufferization and promotion leave such buffers outside the launch. Outlining would turn them
    into arguments, but the host has no workgroup memory to pass. Where that has happened already,
    the kernel allocates the buffer itself and ignores its argument.
    """

    name = "sink-workgroup-buffers"

    def run(self, module: ir.Operation) -> None:
        if module.name == "builtin.module":
            for op in ir.ops_in(ir.body(module)):
                self.run(op)
        elif module.name == "func.func":
            _sink_in(module)


def _sink_in(function: ir.Operation) -> None:
    ops = ir.walk(function)
    launches = [op for op in ops if op.name in ("gpu.launch", "gpu.launch_func")]
    on_host = [op for op in ops if is_declaration(op) and not ir.ancestor(op, "gpu.launch")]
    if not (launches and on_host):
        return
    buffers = {op.result for op in on_host}
    for launch in launches:
        if launch.name == "gpu.launch":
            _sink_into(launch, buffers)
        else:
            _replace_arguments(launch, buffers)
    for op in on_host:
        _erase_if_unused(op)


def _sink_into(launch: ir.Operation, buffers: set[ir.Value]) -> None:
    inside = ir.walk(launch)[1:]
    local = set(inside)
    copies: dict[ir.Operation, ir.Operation] = {}
    start = inside[0]

    def sink_operands(op: ir.Operation, *, constants: bool) -> None:
        for index, operand in enumerate(list(op.operands)):
            source = ir.defining_op(operand)
            if source is None or source in local:
                continue
            if _is_view_of(source, buffers) or (constants and source.name == "arith.constant"):
                op.operands[index] = copy_of(source).results[list(source.results).index(operand)]

    def copy_of(source: ir.Operation) -> ir.Operation:
        if source not in copies:
            copy = copies[source] = source.clone(ir.InsertionPoint(start)).operation
            # Sizes must stay constant through outlining, for the buffer to be planned.
            sink_operands(copy, constants=True)
            copy.move_before(start)
        return copies[source]

    for op in inside:
        sink_operands(op, constants=False)


def _replace_arguments(launch: ir.Operation, buffers: set[ir.Value]) -> None:
    kernel = lookup(launch, "kernel")
    if kernel is None or kernel.name != "gpu.func":
        return
    first = sum(ir.attribute(launch, "operandSegmentSizes")[:_ARGUMENTS_SEGMENT])
    own: dict[ir.Value, ir.Value] = {}
    for parameter, passed in zip(parameters(kernel), list(launch.operands)[first:], strict=False):
        if not (ir.is_memref(passed.type) and origins(passed) & buffers and ir.users(parameter)):
            continue
        if passed not in buffers or not passed.type.has_static_shape:
            message = "the host has no workgroup memory to pass; declare this buffer in the kernel"
            raise ir.error(launch, message, [(passed, "the argument is made here")])
        if passed not in own:
            alignment = ir.attribute(passed.owner, "alignment")
            with build.at_start(kernel), passed.location:
                own[passed] = build.value(
                    "memref.alloc", [], passed.type, segments=[0, 0], alignment=alignment
                )
        parameter.replace_all_uses_with(own[passed])


def _is_view_of(op: ir.Operation, buffers: set[ir.Value]) -> bool:
    return (op.name in VIEWS or is_declaration(op)) and origins(op.results[0]) <= buffers


def _erase_if_unused(op: ir.Operation) -> None:
    """Erases a buffer or a view, unless the host does more with it than view or free it."""
    for user in dict.fromkeys(ir.users(op.results[0])):
        if user.name == "memref.dealloc":
            user.erase()
        elif user.name in VIEWS:
            _erase_if_unused(user)
    if not any(map(ir.users, op.results)):
        op.erase()
