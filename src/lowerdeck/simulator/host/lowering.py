"""Lowers host code for the engine, with the passes that lower device code.

What only a runtime can do, such as a launch, becomes a call that the runner answers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from lowerdeck import ir
from lowerdeck.analysis.host_operands import (
    IGNORED,
    defined_functions,
    launch_operands,
    launch_symbol,
    result_types,
    without_tokens,
)
from lowerdeck.analysis.kernel_spec import SHARED_BYTES
from lowerdeck.backend.conversion import convert_to_llvm
from lowerdeck.ir import build
from lowerdeck.passes.lower_to_loops import LowerToLoops
from lowerdeck.pipelines.nvvm import LowerToNVVM
from lowerdeck.pipelines.pipeline import Pipeline
from lowerdeck.simulator.decode import Module
from lowerdeck.simulator.host.calling import ValueType, value_type

_HOST_SYMBOLS = ("func.func", "memref.global", "llvm.func", "llvm.mlir.global")
_TOWARDS_AN_ARRAY = ("builtin.unrealized_conversion_cast", "nvgpu.tma.create.descriptor")
_LOWERED_DIALECTS = ("llvm.", "nvvm.")
_CHIP = "sm_90"
"""Only picks among equivalent lowerings: this one has every scalar type, and real printf."""


@dataclass(frozen=True)
class Declaration:
    """A function that host code calls and does not define."""

    action: str
    """The op that it stands for, or else its own name."""
    parameters: Sequence[ValueType]
    kernel: str = ""
    planned_bytes: int = 0


@dataclass
class HostCode:
    module: Module
    declarations: dict[str, Declaration]
    signatures: dict[str, tuple[list[ValueType], list[ValueType]]]
    """The parameters and results of each function that is defined."""
    root: ir.Operation = field(repr=False)


def lower_host_code(lowered_mlir: str) -> HostCode:
    root = ir.parse(lowered_mlir)
    with root.context, root.location:
        host = _move_to_a_module_of_its_own(root)
        for pointer in ir.find(host, "func.constant", "func.call_indirect"):
            raise ir.error(pointer, "host code cannot take or call the address of a function")
        declarations = _replace_runtime_ops(host)
        signatures = {
            ir.symbol_name(function): (
                [value_type(argument.type) for argument in ir.body(function).arguments],
                [*map(value_type, result_types(function))],
            )
            for function in defined_functions(host)
        }
        for call in ir.find(host, "func.call", "llvm.call"):
            if (name := ir.attribute(call, "callee")) and name not in signatures:
                parameters = [value_type(operand.type) for operand in call.operands]
                declarations.setdefault(name, Declaration(name, parameters))
        for function in ir.find(host, "func.func"):
            # Both of these would change its calling convention.
            function.attributes["sym_visibility"] = ir.StringAttr.get("private")
            if "llvm.emit_c_interface" in function.attributes:
                del function.attributes["llvm.emit_c_interface"]
        options = LowerToNVVM(_CHIP, opt_level=0)
        Pipeline.of(LowerToLoops(), options.stage("legalize")).run(root, verify=False)
        [host] = ir.gpu_modules(root)
        convert_to_llvm(host, options.target)
        _check_lowered(host)
        return HostCode(Module(host), declarations, signatures, root)


def _move_to_a_module_of_its_own(root: ir.Operation) -> ir.Operation:
    ops = ir.ops_in(ir.body(root))
    with ir.InsertionPoint(ir.body(root)):
        host = build.op("gpu.module", regions=1, sym_name="host")
    block = ir.Block.create_at_start(host.regions[0])
    for op in ops:
        if op.name in _HOST_SYMBOLS:
            block.append(op)
        else:
            op.erase()
    return host


def _replace_runtime_ops(host: ir.Operation) -> dict[str, Declaration]:
    declarations: dict[str, Declaration] = {}

    def call(action: str, operands: Sequence[ir.Value], kernel: str = "", planned: int = 0) -> None:
        name, types = f"lowerdeck.{action}.{len(declarations)}", [value.type for value in operands]
        declarations[name] = Declaration(action, [*map(value_type, types)], kernel, planned)
        build.op("func.call", operands, callee=ir.FlatSymbolRefAttr.get(name))
        with ir.InsertionPoint(ir.body(host)):
            type_ = ir.FunctionType.get(types, [])
            build.op("func.func", regions=1, sym_name=name, function_type=type_)

    replaced = ("gpu.launch_func", "gpu.alloc", "gpu.dealloc", "gpu.memcpy", "gpu.memset")
    for op in ir.find(host, *replaced, *IGNORED, "memref.copy"):
        with build.before(op):
            operands = without_tokens(op.operands)
            if op.name == "gpu.launch_func":
                values = [_array_behind(build.as_value(item)) for item in launch_operands(op)]
                call(op.name, values, launch_symbol(op), ir.attribute(op, SHARED_BYTES, 0))
            elif op.name == "gpu.alloc":
                segments = ir.attribute(op, "operandSegmentSizes")[1:]
                buffer = build.value(
                    "memref.alloc", operands, op.results[0].type, segments=segments
                )
                op.results[0].replace_all_uses_with(buffer)
            elif op.name == "gpu.dealloc":
                build.op("memref.dealloc", operands)
            elif op.name == "gpu.memcpy":
                call("memref.copy", operands[::-1])
            elif op.name not in IGNORED:
                call(op.name, operands)
            for token in (result for result in op.results if any(result.uses)):
                token.replace_all_uses_with(build.value("ub.poison", [], token.type))
        op.erase()
    for op in reversed(ir.find(host, *_TOWARDS_AN_ARRAY)):
        if not any(any(result.uses) for result in op.results):
            op.erase()
    _make_tokens_booleans(host)
    return declarations


def _array_behind(value: ir.Value) -> ir.Value:
    """A launch takes the array itself in place of its tensor map."""
    source = value
    while (op := ir.defining_op(source)) is not None and op.name in _TOWARDS_AN_ARRAY:
        source = op.operands[0]
        if op.name == "nvgpu.tma.create.descriptor":
            return source
    return value


def _make_tokens_booleans(host: ir.Operation) -> None:
    """Work is done in program order, so a token says nothing; but loops and calls carry them."""
    token, boolean = ir.Type.parse("!gpu.async.token"), build.int_type(1)
    for op in ir.walk(host):
        arguments = [a for region in op.regions for block in region.blocks for a in block.arguments]
        for value in (*op.results, *arguments):
            if value.type == token:
                value.set_type(boolean)
        if op.name == "func.func":
            type_ = ir.attribute(op, "function_type")
            inputs, results = (
                [boolean if item == token else item for item in types]
                for types in (type_.inputs, type_.results)
            )
            op.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, results))


def _check_lowered(host: ir.Operation) -> None:
    left = [op for op in ir.walk(host)[1:] if not op.name.startswith(_LOWERED_DIALECTS)]
    if left:
        op = min(left, key=lambda op: op.name == "builtin.unrealized_conversion_cast")
        raise ir.error(op, f"cannot run '{op.name}' in host code")
