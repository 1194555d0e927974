"""The operands of host ops and the contents of host globals, in the forms that a runner wants."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from lowerdeck import ir
from lowerdeck.analysis.aliases import Access, Effect, trace
from lowerdeck.ir.constants import elements_of, is_resource, resource_bytes
from lowerdeck.runtime.elements import Element, find_element, get_element
from lowerdeck.runtime.host.plan import SHAPE_OPERANDS, Global
from lowerdeck.runtime.spec import KernelSpec

IGNORED = frozenset({
    "gpu.wait", "gpu.host_register", "gpu.host_unregister", "gpu.set_default_device",
})  # fmt: skip
"""Kernels can reach every buffer, one stream orders all work, and the caller picks the device."""

_LITERAL = re.compile(r"0x[0-9A-F]+|true|false|[-+0-9.eE]+")


def without_tokens(values: Iterable[ir.Value]) -> list[ir.Value]:
    token = ir.Type.parse("!gpu.async.token")
    return [value for value in values if value.type != token]


def mixed_operands(dynamic: Iterator[ir.Value], static: Sequence[int]) -> list[ir.Value | int]:
    """`static`, with the next of `dynamic` in each place that it leaves open."""
    unknown = ir.ShapedType.get_dynamic_size()
    return [next(dynamic) if number == unknown else number for number in static]


def launch_symbol(launch: ir.Operation) -> str:
    """`module::kernel`."""
    return "::".join(ir.SymbolRefAttr(launch.attributes["kernel"]).value)


def launch_operands(launch: ir.Operation) -> list[ir.Value | int]:
    """The grid, block, cluster and workgroup bytes, with 0 where absent; then the arguments."""
    operands = iter(launch.operands)
    _dependencies, *shape, arguments, _stream = (
        [next(operands) for _ in range(count)]
        for count in ir.attribute(launch, "operandSegmentSizes")
    )
    return [*(group[0] if group else 0 for group in shape), *arguments]


def defined_functions(module: ir.Operation) -> list[ir.Operation]:
    ops = ir.ops_in(ir.body(module))
    return [op for op in ops if op.name in ("func.func", "llvm.func") and op.regions[0].blocks]


def result_types(function: ir.Operation) -> list[ir.Type]:
    if function.name == "func.func":
        return list(ir.attribute(function, "function_type").results)
    # The bindings cannot look into the LLVM dialect's function types.
    return [value.type for op in ir.find(function, "llvm.return")[:1] for value in op.operands]


def may_be_written(value: ir.Value, kernels: Mapping[str, KernelSpec]) -> bool:
    """Whether host code, or a kernel that it launches, may write through `value`."""

    def writes(access: Access) -> bool:
        op = access.op
        if op.name == "gpu.launch_func" and (kernel := kernels.get(launch_symbol(op))):
            passed = zip(kernel.parameters, launch_operands(op)[SHAPE_OPERANDS:], strict=True)
            return any(parameter.written and item == access.memref for parameter, item in passed)
        if op.name == "gpu.memcpy":
            return bool(without_tokens(op.operands)[0] == access.memref)
        return op.name not in IGNORED and Effect.WRITE in access.effect

    return ir.is_memref(value.type) and any(map(writes, trace(value).accesses))


def read_global(op: ir.Operation) -> Global | None:
    """None unless the `memref.global` is defined here, by numbers."""
    type_ = ir.attribute(op, "type")
    element, value = find_element(str(type_.element_type)), elements_of(op, "initial_value")
    if element is None or element.lanes:
        return None
    content: bytes | None = None
    if isinstance(value, ir.UnitAttr):
        content = bytes(element.size)
    elif isinstance(value, ir.DenseElementsAttr | str):
        content = _content(value, element)
    elif is_resource(value):
        content = resource_bytes(value)
    if content is None or len(content) not in (element.size, element.size * math.prod(type_.shape)):
        return None
    constant = "constant" in op.attributes
    return Global(ir.symbol_name(op), element.name, tuple(type_.shape), constant, content)


def _content(dense: ir.Attribute | str, element: Element) -> bytes:
    """From the printed form, since the bindings have no buffer for bf16 and the like."""
    text = str(dense).removeprefix("dense<").partition(">")[0]
    if text.startswith('"0x'):
        return bytes.fromhex(text[3:-1])
    if element.kind == "complex":
        element = get_element(f"f{element.bits // 2}")
    return b"".join(_encode(literal, element) for literal in _LITERAL.findall(text))


def _encode(literal: str, element: Element) -> bytes:
    if literal.startswith("0x"):
        return int(literal, 16).to_bytes(element.size, "little")
    if literal in ("true", "false"):
        return element.encode(literal == "true")
    return element.encode(int(literal) if element.kind == "integer" else float(literal))
