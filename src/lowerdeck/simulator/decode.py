"""Turns `llvm.func`s into segments, once, so that running them touches no MLIR."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lowerdeck import ir
from lowerdeck.errors import DeviceError
from lowerdeck.simulator.control_flow import Layout, lay_out
from lowerdeck.simulator.instructions import instruction_name
from lowerdeck.simulator.instructions.c_library import external_call
from lowerdeck.simulator.memory import WORKGROUP_BASE
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, Effect, find_rule
from lowerdeck.simulator.segments import (
    DISCARD,
    THREADS,
    Branch,
    Call,
    Edge,
    Instruction,
    Latch,
    Return,
    Segment,
    mark_liveness,
)
from lowerdeck.simulator.types import integer, parse_type, round_up
from lowerdeck.simulator.values import Array
from lowerdeck.targets import Dialect

_WORKGROUP_ADDRESS_SPACE = 3


class Module:
    """The `llvm.func`s and globals directly inside `operation`. Host code has no `dialect`."""

    def __init__(self, operation: ir.Operation, dialect: Dialect | None = None) -> None:
        self.operation = operation
        self.dialect = dialect
        self.symbols: dict[str, Op] = {}
        self._functions: dict[str, Function] = {}
        for child in ir.ops_in(ir.body(operation)):
            op = Op(child, child.name, dialect)
            if op.name in ("llvm.func", "llvm.mlir.global"):
                self.symbols[op.string("sym_name")] = op

    def defines(self, name: str) -> bool:
        """Whether the function has a body, or the global an initializer region."""
        return name in self.symbols and len(self.symbols[name].operation.regions[0].blocks) > 0

    def function(self, name: str) -> Function:
        if not self.defines(name):
            raise DeviceError(f"the lowered code does not define {name!r}")
        if name not in self._functions:
            with np.errstate(all="ignore"), self.symbols[name].naming_gaps():
                self._functions[name] = Function(self, self.symbols[name])
        return self._functions[name]


@dataclass(frozen=True)
class WorkgroupLayout:
    addresses: dict[str, int]
    static_bytes: int
    """Dynamic workgroup memory follows these."""


class Function:
    def __init__(self, module: Module, op: Op) -> None:
        self.module = module
        self.op = op
        self.initial_values: list[Any] = [None, None]
        """A new frame: the constants, and None in every other slot."""
        self.segments: list[Segment] = []
        self.callees: set[str] = set()
        self.globals: set[str] = set()
        self.stack_bytes = 0
        self._slots: dict[ir.Value, int] = {}
        self._polling_blocks: set[int] = set()

        blocks = list(op.operation.regions[0].blocks)
        self.parameter_types = [
            parse_type(str(argument.type), op.dialect) for argument in blocks[0].arguments
        ]
        self.parameters = tuple(map(self._slot, blocks[0].arguments))
        self._decode_blocks(blocks)
        constants = {slot for slot, value in enumerate(self.initial_values) if value is not None}
        mark_liveness(self.segments, constants)

    @cached_property
    def byval_parameters(self) -> set[int]:
        """The pointers for which a launch gives the bytes that they point to."""
        attributes = self.op.operation.attributes["arg_attrs"] if self.op.has("arg_attrs") else ()
        return {index for index, each in enumerate(attributes) if "llvm.byval" in each}

    @cached_property
    def reachable(self) -> list[Function]:
        """This function and all that it can call."""
        found = [self]
        for function in found:
            found += [f for f in map(self.module.function, function.callees) if f not in found]
        return found

    @cached_property
    def polls(self) -> bool:
        """Whether a thread can learn of another's progress other than at a block's barrier."""
        return any(function._polling_blocks for function in self.reachable)

    @cached_property
    def workgroup_layout(self) -> WorkgroupLayout:
        names = sorted({name for function in self.reachable for name in function.globals})
        buffers = [
            (name, op, op.type("global_type"))
            for name in names
            if (op := self.module.symbols[name]).integer("addr_space") == _WORKGROUP_ADDRESS_SPACE
        ]
        addresses, end = {}, 0
        # A global of no size stands for the dynamic memory, which comes last.
        for name, op, type_ in sorted(buffers, key=lambda buffer: buffer[2].size == 0):
            start = round_up(end, op.integer("alignment", type_.alignment))
            addresses[name], end = WORKGROUP_BASE + start, start + type_.size
        return WorkgroupLayout(addresses, end)

    def _slot(self, value: ir.Value) -> int:
        if (slot := self._slots.get(value)) is None:
            slot = self._slots[value] = len(self.initial_values)
            self.initial_values.append(None)
        return slot

    def _decode_blocks(self, blocks: list[ir.Block]) -> None:
        numbers = {block: number for number, block in enumerate(blocks)}
        bodies = list(map(ir.ops_in, blocks))
        successors = [[numbers[block] for block in body[-1].successors] for body in bodies]
        layout = lay_out(successors)
        headers = {loop.latch: header for header, loop in layout.loops.items()}
        starts: dict[int, int] = {}
        exits: list[Edge] = []
        for node in layout.order:
            starts[node] = len(self.segments)
            if node in headers:
                header = self.segments[starts[headers[node]]]
                latch = Latch(self._loop_polls(layout, headers[node]))
                self.segments.append(Segment(header.op, ending=latch, edges=[Edge(headers[node])]))
            else:
                self._decode_block(node, bodies[node])
                for edge, to in zip(self.segments[-1].edges, successors[node], strict=True):
                    edge.parameters = tuple(map(self._slot, blocks[to].arguments))
                    edge.target = layout.loops[to].latch if (node, to) in layout.back_edges else to
            exits += self.segments[-1].edges
        for edge in exits:
            edge.target = starts[edge.target]

    def _loop_polls(self, layout: Layout, header: int) -> bool:
        body = layout.loops[header].body
        inner = (layout.loops[node].body for node in body - {header} if node in layout.loops)
        return not self._polling_blocks.isdisjoint(body.difference(*inner))

    def _decode_block(self, number: int, body: list[ir.Operation]) -> None:
        ops = [Op(operation, instruction_name(operation), self.op.dialect) for operation in body]
        self.segments.append(Segment(ops[0]))
        for op in ops[:-1]:
            operands = tuple(map(self._slot, op.operation.operands))
            result = self._slot(op.operation.results[0]) if op.has_result else DISCARD
            if self.module.defines(op.name):
                self.callees.add(op.name)
                self.segments[-1].ending = Call(op.name, operands, result)
                self._continue_in(Segment(op))
                continue
            meaning = self._meaning(op)
            if isinstance(meaning, Effect):
                self._add_effect(number, op, meaning, operands, result)
            elif result != DISCARD and all(self.initial_values[s] is not None for s in operands):
                self.initial_values[result] = meaning(*(self.initial_values[s] for s in operands))
            else:
                self.segments[-1].instructions.append(Instruction(op, meaning, operands, result))
        self._decode_terminator(ops[-1], self.segments[-1])

    def _meaning(self, op: Op) -> Compute | Effect:
        found = find_rule(op.name)
        if op.dialect is None and op.name in self.module.symbols:
            return external_call(op, found)
        if found is None:
            raise op.unsupported(f"'{op.name}'")
        with op.naming_gaps():
            return found(op)

    def _add_effect(
        self, block: int, op: Op, effect: Effect, operands: tuple[int, ...], result: int
    ) -> None:
        if effect.polls:
            self._polling_blocks.add(block)
        if op.name == "llvm.mlir.addressof":
            self.globals.add(op.string("global_name"))
        if op.name == "llvm.alloca":
            count = self.initial_values[operands[0]]
            self.stack_bytes += op.type("elem_type").stride * (
                1 if count is None else int(count[0])
            )
        if effect.gate or effect.converges:
            self._continue_in(Segment(op, effect))
        instruction = Instruction(op, effect.run, (THREADS, *operands), result)
        self.segments[-1].instructions.append(instruction)

    def _continue_in(self, segment: Segment) -> None:
        self.segments[-1].edges = [Edge(len(self.segments))]
        self.segments.append(segment)

    def _decode_terminator(self, op: Op, segment: Segment) -> None:
        operands = tuple(map(self._slot, op.operation.operands))
        if op.name == "llvm.return":
            segment.ending = Return(operands[0] if operands else DISCARD)
        elif op.name == "llvm.br":
            segment.edges = [Edge(0, operands)]
        elif op.name == "llvm.cond_br":
            segment.ending = Branch(operands[0], lambda condition: condition ^ np.uint8(1))
            segment.edges = list(_edges(operands[1:], op.integers("operandSegmentSizes")[1:]))
        elif op.name == "llvm.switch":
            counts = [op.integers("operandSegmentSizes")[1], *op.integers("case_operand_segments")]
            segment.ending = Branch(operands[0], _case_chooser(op, len(counts) - 1))
            segment.edges = list(_edges(operands[1:], counts))
        else:
            effect = self._meaning(op)
            assert isinstance(effect, Effect)
            segment.instructions.append(Instruction(op, effect.run, (THREADS,), DISCARD))
            segment.ending = Return(DISCARD)


def _edges(operands: tuple[int, ...], counts: list[int]) -> Iterator[Edge]:
    for count in counts:
        yield Edge(0, operands[:count])
        operands = operands[count:]


def _case_chooser(switch: Op, count: int) -> Compute:
    """Edge 0 is the default."""
    if count == 0:
        return np.zeros_like
    cases = switch.constant("case_values", integer(switch.operand().bits, count))

    def choose(value: Array) -> Array:
        matches = value[:, None] == cases
        return np.where(matches.any(axis=1), matches.argmax(axis=1) + 1, 0)

    return choose
