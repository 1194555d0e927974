"""Reads the host functions of a lowered module into plain data, which runs without MLIR."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from lowerdeck import ir
from lowerdeck.analysis.host_operands import (
    IGNORED,
    defined_functions,
    launch_operands,
    launch_symbol,
    may_be_written,
    mixed_operands,
    read_global,
    result_types,
    without_tokens,
)
from lowerdeck.analysis.kernel_spec import SHARED_BYTES, describe_parameter, read_kernel_specs
from lowerdeck.ir import build
from lowerdeck.ir.names import argument_name
from lowerdeck.runtime.elements import find_element, get_element
from lowerdeck.runtime.host import arithmetic
from lowerdeck.runtime.host.plan import Block, Global, HostFunction, Step
from lowerdeck.runtime.spec import KernelSpec, Parameter

_IDENTITIES = frozenset({
    "memref.cast", "memref.memory_space_cast", "memref.assume_alignment",
    "nvgpu.tma.create.descriptor",
})  # fmt: skip
_AS_THEY_ARE = frozenset({
    *arithmetic.RULES, "memref.dim", "memref.rank", "memref.extract_aligned_pointer_as_index",
    "memref.extract_strided_metadata", "memref.reshape", "memref.load", "memref.store",
    "memref.copy", "memref.dealloc", "gpu.memset",
})  # fmt: skip
_INDEX_DIALECT = {
    "add": "addi", "sub": "subi", "mul": "muli", "divs": "divsi", "divu": "divui",
    "ceildivs": "ceildivsi", "ceildivu": "ceildivui", "floordivs": "floordivsi", "rems": "remsi",
    "remu": "remui", "mins": "minsi", "minu": "minui", "maxs": "maxsi", "maxu": "maxui",
    "casts": "index_cast", "castu": "index_castui",
}  # fmt: skip
_AFFINE_OPERATORS = {
    "AffineAddExpr": "arith.addi",
    "AffineMulExpr": "arith.muli",
    "AffineModExpr": "affine.mod",
    "AffineFloorDivExpr": "arith.floordivsi",
    "AffineCeilDivExpr": "arith.ceildivsi",
}
_SEMANTIC_ATTRIBUTES = ("roundingmode", "unsignedCmp")


class _BeyondAPlan(Exception):
    """The function needs the simulator's engine."""


def extract_host_functions(module: ir.Operation) -> Iterator[HostFunction]:
    """Does nothing until the first function is asked for."""
    with module.context, module.location:
        ops = ir.ops_in(ir.body(module))
        variables = {ir.symbol_name(op): op for op in ops if op.name == "memref.global"}
        defined = defined_functions(module)
        kernels = {spec.symbol: spec for spec in read_kernel_specs(module)}
        readers = {ir.symbol_name(op): _Reader(variables, kernels) for op in defined}
        functions = {ir.symbol_name(op): readers[ir.symbol_name(op)].read(op) for op in defined}
    callers: dict[str, list[str]] = {}
    for name, reader in readers.items():
        for callee in reader.callees:
            callers.setdefault(callee, []).append(name)
    unplanned = [name for name in callers if name not in functions]
    if not all(function.body for function in functions.values()):
        # The engine keeps globals of its own, so all that share a mutable one must go there.
        unplanned += [
            name
            for name, function in functions.items()
            if not function.body or not all(item.constant for item in function.globals)
        ]
    while unplanned:
        if (name := unplanned.pop()) in functions:
            functions[name] = replace(functions[name], body=None, registers=(), globals=())
        unplanned += callers.pop(name, ())
    yield from functions.values()


def _describe(name: str, type_: ir.Type, written: bool = False) -> Parameter:
    if ir.is_memref(type_) and not _is_strided(type_):
        return Parameter(name, "other", str(type_), str(type_.element_type), written=written)
    return replace(describe_parameter(name, type_), written=written)


def _is_strided(memref: ir.Type) -> bool:
    if isinstance(memref, ir.UnrankedMemRefType):
        return False
    try:
        memref.get_strides_and_offset()
    except RuntimeError:
        return False
    return True


class _Reader:
    """Turns one function into steps."""

    def __init__(self, variables: dict[str, ir.Operation], kernels: dict[str, KernelSpec]) -> None:
        self.callees: set[str] = set()
        self._variables = variables
        self._kernels = kernels
        self._globals: dict[str, Global] = {}
        self._initial: list[int | float | None] = []
        self._registers: dict[ir.Value, int] = {}
        self._steps: list[Step] = []

    def read(self, op: ir.Operation) -> HostFunction:
        signature = HostFunction(
            ir.symbol_name(op),
            tuple(
                _describe(argument_name(item), item.type, may_be_written(item, self._kernels))
                for item in ir.body(op).arguments
            ),
            tuple(
                _describe(f"result{index}", type_) for index, type_ in enumerate(result_types(op))
            ),
        )
        try:
            body = self._block(op.regions[0])
        except _BeyondAPlan:
            return signature
        variables = tuple(self._globals.values())
        return replace(signature, body=body, registers=tuple(self._initial), globals=variables)

    def _block(self, region: ir.Region) -> Block:
        if len(region.blocks) > 1:
            raise _BeyondAPlan
        if not region.blocks:
            return Block()
        outer, self._steps = self._steps, []
        arguments = self._inputs(region.blocks[0].arguments)
        *ops, terminator = ir.ops_in(region.blocks[0])
        for op in ops:
            if any(name in op.attributes for name in _SEMANTIC_ATTRIBUTES):
                raise _BeyondAPlan
            self._op(op)
        steps, self._steps = self._steps, outer
        return Block(arguments, tuple(steps), self._inputs(terminator.operands))

    def _op(self, op: ir.Operation) -> None:
        dialect, _, short_name = op.name.partition(".")
        if op.name in _READERS:
            _READERS[op.name](self, op)
        elif op.name in _AS_THEY_ARE:
            self._step(op, without_tokens(op.operands))
        elif op.name in _IDENTITIES or _casts_a_tensor_map(op):
            self._registers[op.result] = self._register(op.operands[0])
        elif dialect == "index" and short_name in _INDEX_DIALECT:
            self._step(op, op.operands, op=f"arith.{_INDEX_DIALECT[short_name]}")
        elif op.name not in IGNORED:
            raise _BeyondAPlan

    def _register(self, value: ir.Value | int) -> int:
        if isinstance(value, int):
            return self._new_register(value)
        if value not in self._registers:
            self._registers[value] = self._new_register()
        return self._registers[value]

    def _new_register(self, initial: int | float | None = None) -> int:
        self._initial.append(initial)
        return len(self._initial) - 1

    def _inputs(self, values: Sequence[ir.Value | int]) -> tuple[int, ...]:
        return tuple(map(self._register, values))

    def _step(self, at: ir.Operation, operands: Sequence[ir.Value | int], /, **fields: Any) -> None:
        """Ops with regions and calls pass tokens along like any value; others drop them."""
        is_control = at.name.startswith(("scf.", "func."))
        results = list(at.results) if is_control else without_tokens(at.results)
        if results and not is_control:
            fields["element"] = _element(results[0].type)
        if at.name.startswith(("arith.", "index.")) and not ir.is_memref(results[0].type):
            fields["source"] = _element(at.operands[0].type)
        fields.setdefault("op", at.name)
        inputs, outputs, location = self._inputs(operands), self._inputs(results), at.location
        self._steps.append(
            Step(operands=inputs, results=outputs, location=ir.source_location(location), **fields)
        )

    def _constant(self, op: ir.Operation) -> None:
        element, value = get_element(_element(op.result.type)), ir.attribute(op, "value")
        if not isinstance(value, int | float):
            raise _BeyondAPlan
        number = int(element.wrap(value)) if isinstance(value, int) else value
        self._registers[op.result] = self._new_register(number)

    def _compare(self, op: ir.Operation) -> None:
        self._step(op, op.operands, text=build.predicate(op))

    def _affine(self, op: ir.Operation) -> None:
        affine_map = ir.AffineMapAttr(op.attributes["map"]).value
        inputs, location = self._inputs(op.operands), ir.source_location(op)

        def combine(name: str, lhs: int, rhs: int) -> int:
            result = self._new_register()
            step = Step(name, (lhs, rhs), (result,), "index", "index", location=location)
            self._steps.append(step)
            return result

        def evaluate(node: ir.AffineExpr) -> int:
            kind = type(node).__name__
            if kind == "AffineConstantExpr":
                return self._new_register(node.value)
            if kind in _AFFINE_OPERATORS:
                return combine(_AFFINE_OPERATORS[kind], evaluate(node.lhs), evaluate(node.rhs))
            first = affine_map.n_dims if kind == "AffineSymbolExpr" else 0
            return inputs[int(first + node.position)]

        result, *others = map(evaluate, affine_map.results)
        for other in others:
            result = combine(
                "arith.minsi" if op.name == "affine.min" else "arith.maxsi", result, other
            )
        self._registers[op.result] = result

    def _control(self, op: ir.Operation) -> None:
        self._step(op, op.operands, blocks=tuple(map(self._block, op.regions)))

    def _call(self, op: ir.Operation) -> None:
        self.callees.add(ir.attribute(op, "callee"))
        self._step(op, op.operands, text=ir.attribute(op, "callee"))

    def _assert(self, op: ir.Operation) -> None:
        self._step(op, op.operands, text=ir.attribute(op, "msg"))

    def _allocate(self, op: ir.Operation) -> None:
        type_ = op.results[0].type
        if not _is_strided(type_) or describe_parameter("", type_).strides is not None:
            raise _BeyondAPlan
        shape = mixed_operands(iter(without_tokens(op.operands)), type_.shape)
        name = "memref.alloc" if op.name == "gpu.alloc" else op.name
        self._step(op, shape, op=name, numbers=(ir.attribute(op, "alignment", 1),))

    def _gpu_dealloc(self, op: ir.Operation) -> None:
        self._step(op, without_tokens(op.operands), op="memref.dealloc")

    def _gpu_memcpy(self, op: ir.Operation) -> None:
        self._step(op, without_tokens(op.operands)[::-1], op="memref.copy")

    def _get_global(self, op: ir.Operation) -> None:
        name = ir.attribute(op, "name")
        if name not in self._globals:
            if (variable := read_global(self._variables[name])) is None:
                raise _BeyondAPlan
            self._globals[name] = variable
        self._step(op, (), text=name)

    def _restride(self, op: ir.Operation) -> None:
        source, *dynamic = op.operands
        offsets, sizes, strides = (
            ir.attribute(op, f"static_{part}") for part in ("offsets", "sizes", "strides")
        )
        kept: list[int] = []
        shape = op.result.type.shape
        for axis, size in enumerate(sizes):
            if shape[len(kept) :][:1] == [size]:
                kept.append(axis)
        operands = mixed_operands(iter(dynamic), offsets + sizes + strides)
        self._step(op, [source, *operands], numbers=tuple(kept))

    def _regroup(self, op: ir.Operation) -> None:
        source, *dynamic = op.operands
        shape = mixed_operands(iter(dynamic), ir.attribute(op, "static_output_shape", ()))
        self._step(op, [source, *shape], numbers=tuple(map(len, ir.attribute(op, "reassociation"))))

    def _transpose(self, op: ir.Operation) -> None:
        axes = ir.AffineMapAttr(op.attributes["permutation"]).value.results
        self._step(op, op.operands, numbers=tuple(ir.AffineDimExpr(axis).position for axis in axes))

    def _view(self, op: ir.Operation) -> None:
        source, shift, *dynamic = op.operands
        self._step(op, [source, shift, *mixed_operands(iter(dynamic), op.result.type.shape)])

    def _launch(self, op: ir.Operation) -> None:
        planned = ir.attribute(op, SHARED_BYTES, 0)
        self._step(op, launch_operands(op), text=launch_symbol(op), numbers=(planned,))


_READERS: dict[str, Callable[[_Reader, ir.Operation], None]] = {
    **dict.fromkeys(("arith.constant", "index.constant"), _Reader._constant),
    **dict.fromkeys(("arith.cmpi", "arith.cmpf"), _Reader._compare),
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _Reader._affine),
    **dict.fromkeys(("scf.if", "scf.for", "scf.while"), _Reader._control),
    **dict.fromkeys(("memref.alloc", "memref.alloca", "gpu.alloc"), _Reader._allocate),
    **dict.fromkeys(("memref.subview", "memref.reinterpret_cast"), _Reader._restride),
    **dict.fromkeys(("memref.collapse_shape", "memref.expand_shape"), _Reader._regroup),
    "memref.transpose": _Reader._transpose,
    "memref.view": _Reader._view,
    "memref.get_global": _Reader._get_global,
    "func.call": _Reader._call,
    "cf.assert": _Reader._assert,
    "gpu.dealloc": _Reader._gpu_dealloc,
    "gpu.memcpy": _Reader._gpu_memcpy,
    "gpu.launch_func": _Reader._launch,
}


def _element(type_: ir.Type) -> str:
    name = str(type_.element_type if ir.is_memref(type_) else type_)
    element = find_element(name)
    # Steps cannot compute with complex numbers, but can hand their arrays to kernels.
    if element is None or element.lanes or (element.kind == "complex" and not ir.is_memref(type_)):
        raise _BeyondAPlan
    return name


def _casts_a_tensor_map(op: ir.Operation) -> bool:
    is_cast = op.name == "builtin.unrealized_conversion_cast" and len(op.operands) == 1
    return is_cast and any("nvgpu.tensormap" in str(v.type) for v in (*op.operands, *op.results))
