"""An MLIR operation as the rules of the instruction set read it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from lowerdeck import ir
from lowerdeck.errors import CompileError, DeviceError, Diagnostic, SourceLocation
from lowerdeck.ir.constants import elements_of, is_resource, resource_bytes
from lowerdeck.simulator.types import SMALL_FLOATS, Numeric, Repeated, Struct, Type, parse_type
from lowerdeck.simulator.values import Array, Value, from_bytes, from_python, to_bytes, wrap
from lowerdeck.targets import Dialect


class Op:
    """`name` selects the rule. For a call it is the callee's; for assembly, the opcode."""

    def __init__(self, operation: ir.Operation, name: str, dialect: Dialect | None) -> None:
        self.operation = operation
        self.dialect = dialect
        self.name = name

    @cached_property
    def location(self) -> SourceLocation | None:
        return ir.source_location(self.operation.location)

    @cached_property
    def site(self) -> str:
        """The whole location, which can tell apart the ops of one source position."""
        return str(self.operation.location)

    @cached_property
    def operand_types(self) -> list[Type]:
        return [parse_type(str(operand.type), self.dialect) for operand in self.operation.operands]

    @cached_property
    def result_type(self) -> Type:
        return parse_type(str(self.operation.results[0].type), self.dialect)

    @property
    def result(self) -> Numeric:
        return _numeric(self.result_type)

    def operand(self, index: int = 0) -> Numeric:
        return _numeric(self.operand_types[index])

    @property
    def has_result(self) -> bool:
        return len(self.operation.results) > 0

    @property
    def result_is_used(self) -> bool:
        return self.has_result and any(True for _ in self.operation.results[0].uses)

    def has(self, attribute: str) -> bool:
        return attribute in self.operation.attributes

    def integer(self, attribute: str, default: int = 0) -> int:
        return int(self.operation.attributes[attribute].value) if self.has(attribute) else default

    def integers(self, attribute: str) -> list[int]:
        return list(self.operation.attributes[attribute])

    def string(self, attribute: str) -> str:
        return str(self.operation.attributes[attribute].value) if self.has(attribute) else ""

    def type(self, attribute: str) -> Type:
        return parse_type(self.string(attribute), self.dialect)

    def keyword(self, attribute: str, default: str = "") -> str:
        """The case of a dialect's enum attribute: `bfly` for `#nvvm<shfl_kind bfly>`."""
        if not self.has(attribute):
            return default
        return str(re.findall(r"[\w.]+", str(self.operation.attributes[attribute]))[-1])

    def extents(self, attribute: str) -> list[int]:
        """The numbers of an attribute such as `#nvvm.shape<m = 16, n = 8, k = 16>`."""
        return list(map(int, re.findall(r"= (\d+)", str(self.operation.attributes[attribute]))))

    def constant(self, attribute: str, type_: Type) -> Value:
        return _constant(self.operation.attributes[attribute], type_)

    def initial_bytes(self, type_: Type) -> Array:
        """The `value` of a global."""
        return _constant_image(elements_of(self.operation, "value"), type_)

    @contextmanager
    def naming_gaps(self) -> Iterator[None]:
        """Turns a `NotImplementedError` about a variant or a type into an error at this op."""
        try:
            yield
        except NotImplementedError as gap:
            raise self.unsupported(f"'{self.name}' with {gap}") from None

    def unsupported(self, what: str) -> CompileError:
        message = f"the simulator does not know {what}"
        return CompileError([Diagnostic("error", self.location, message)])


def _numeric(type_: Type) -> Numeric:
    if not isinstance(type_, Numeric):
        raise NotImplementedError("an aggregate in place of a number")
    return type_


def _constant(attribute: Any, type_: Type) -> Value:
    if isinstance(attribute, ir.ArrayAttr) and not isinstance(type_, Numeric):
        return tuple(map(_constant, attribute, type_.fields))
    if isinstance(attribute, ir.IntegerAttr | ir.BoolAttr) and _numeric(type_).bits <= 64:
        return from_python(int(attribute.value), type_)
    value: Value = from_bytes(_constant_image(attribute, type_)[None], type_)
    return value


def _constant_image(attribute: Any, type_: Type) -> Array:
    """The bytes of a string, a number or dense elements, when stored as a `type_`."""
    if isinstance(attribute, ir.StringAttr):
        return np.frombuffer(attribute.value_bytes, np.uint8)
    inner, count = type_, 1
    while isinstance(inner, Repeated):
        count *= inner.length
        inner = inner.element
    if isinstance(inner, Struct):  # A complex number.
        count, inner = count * len(inner.fields), inner.fields[0]
    row = _numeric(inner)
    elements = np.resize(_elements(attribute, row.element), (count, *row.shape))
    image = np.zeros((count, row.stride if row is not type_ else row.size), np.uint8)
    if count:
        image[:, : row.size] = to_bytes(elements, row)
    return image.ravel()


def _elements(attribute: Any, element: Numeric) -> Array:
    """Read from the attribute's text: the bindings give neither bf16 nor the payload of a NaN."""
    text, _, written_type = str(attribute).partition(" : ")
    if is_resource(text):
        if (data := resource_bytes(attribute)) is None:
            raise DeviceError(f"the program does not hold the contents of {attribute}")
        return _from_blob(data, element)
    if blob := re.fullmatch(r'dense<"0x(\w*)">', text):
        if element.bits > 1:
            return _from_blob(bytes.fromhex(blob[1]), element)
        return np.array(list(attribute), element.dtype)
    if (name := re.search(r"f\d+\w*(?=>?$)", written_type)) and not element.is_float:
        # LLVM has no small floats, so their constants have integer types.
        if name[0] not in SMALL_FLOATS:
            raise NotImplementedError(f"the type {name[0]}")
        return _elements(attribute, Numeric(SMALL_FLOATS[name[0]], 8)).view(np.uint8)
    words = re.findall(r"[-+.\w]+", text.removeprefix("dense"))
    return np.concatenate([_literal(word, element) for word in words] or [np.zeros(1)])


def _from_blob(data: bytes, element: Numeric) -> Array:
    raw = np.frombuffer(data, element.dtype)
    return raw if element.is_float else wrap(raw, element)


def _literal(word: str, element: Numeric) -> Array:
    if element.is_float and word.startswith("0x"):
        return np.array([int(word, 16)], f"u{element.size}").view(element.dtype)
    if element.is_float:
        return np.array([float(word)]).astype(element.dtype)
    number = word == "true" if word.isalpha() else int(word, 0)
    return wrap(np.array([number], object), element)
