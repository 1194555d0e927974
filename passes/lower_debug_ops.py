"""Lowers the ops that print and assert."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.elementwise import (
    element_bits,
    elements,
    is_vector,
    resize,
    to_bits,
    to_float,
)
from lowerdeck.passes.legalization.rules import Replacement, Rule, RulePass, enum_case
from lowerdeck.passes.legalization.vendors import vendor_of

_DIRECTIVE = re.compile(r"%([-+ #0-9.*]*)(hh|h|ll|l|j|z|t|L)?([a-zA-Z%])")
_LONG = ("l", "ll", "j", "z", "t")
_PRINTABLE = (ir.IntegerType, ir.IndexType, ir.FloatType)
_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


class LowerDebugOps(RulePass):
    """Lowers `vector.print` and `cf.assert` to `gpu.printf`, and fits its values to its format.

    An integer is resized to what its directive reads, so `%d` prints an `index` or an `i8`
    rightly. Where the driver reports failed assertions itself, `cf.assert` is left to it.
    """

    name = "lower-debug-ops"

    def rules(self) -> Mapping[str, Rule]:
        rules: dict[str, Rule] = {"gpu.printf": _printf, "vector.print": _print}
        if not vendor_of(self.target).reports_assertions:
            rules["cf.assert"] = _assert
        return rules


def _directives(text: str) -> Iterator[tuple[str, str]]:
    """The length and the conversion with which each value is read."""
    for flags, length, conversion in _DIRECTIVE.findall(text):
        yield from [("", "d")] * flags.count("*")
        if conversion != "%":
            yield length, conversion


def _fit(value: ir.Value, length: str, conversion: str) -> ir.Value:
    if isinstance(value.type, ir.FloatType):
        return to_float(value, ir.F64Type.get())
    if conversion not in "diuoxXc":
        return value
    signed = conversion in "di" and element_bits(value) > 1
    return resize(to_bits(value), 64 if length in _LONG else 32, signed=signed)


def _build_printf(text: str, values: Sequence[ir.Value]) -> None:
    directives = zip(values, _directives(text), strict=False)
    build.op("gpu.printf", [_fit(value, *how) for value, how in directives], format=text)


def _printf(op: ir.Operation) -> Replacement:
    text = op.attributes["format"].value_bytes.decode(errors="replace")
    if (needed := len(list(_directives(text)))) > len(op.operands):
        raise ir.error(op, f"the format reads {needed} values, but {len(op.operands)} are given")
    _build_printf(text, list(op.operands))
    return []


def _verbatim(text: str) -> str:
    return text.replace("%", "%%")


def _directive_for(type_: ir.Type) -> str:
    if isinstance(type_, ir.FloatType):
        return "%g"
    # Upstream prints an index as unsigned.
    return "%llu" if isinstance(type_, ir.IndexType) or type_.is_unsigned else "%lld"


def _print(op: ir.Operation) -> Replacement:
    text, values = _verbatim(ir.attribute(op, "stringLiteral", "")), []
    if op.operands:
        [source] = op.operands
        if not isinstance(ir.element_type(source.type), _PRINTABLE):
            raise ir.error(op, f"cannot print a value of type {source.type}")
        values = elements(source)
        text = _directive_for(values[0].type)
        for size in reversed(source.type.shape or [1]) if is_vector(source) else []:
            text = f"( {', '.join([text] * size)} )"
        text += _PUNCTUATION[enum_case(op, "punctuation")]
    _build_printf(text or _PUNCTUATION[enum_case(op, "punctuation")], values)
    return []


def _assert(op: ir.Operation) -> Replacement:
    def fail() -> None:
        place = ir.source_location(op) or "device code"
        _build_printf(_verbatim(f"{place}: assertion failed: {ir.attribute(op, 'msg')}\n"), [])
        build.op("llvm.intr.trap")

    build.if_(build.arith("xori", op.operands[0], 1), fail)
    return []
