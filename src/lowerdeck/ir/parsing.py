"""From text or bytecode to a module, and back."""

from __future__ import annotations

import io
import re
import threading
from contextlib import suppress
from functools import cache

from lowerdeck import ir, journal
from lowerdeck.errors import CompileError, Diagnostic, SourceLocation
from lowerdeck.files import Source
from lowerdeck.ir import bindings
from lowerdeck.ir.hints import with_hints
from lowerdeck.ir.newer_syntax import with_syntax_hint

MAX_NESTING = 256

_BRACKET_OR_SKIPPED = re.compile(r'//.*|"(?:[^"\\\n]|\\.)*"|->|[<>]=|[\[\](){}<>]')
_FIRST_OP = re.compile(r'^[ \t]*"?(?:\w+\.\w|module\b)', re.M)
_ALIAS = re.compile(r'^[ \t]*([#!][\w$.]+ *=(?:"(?:[^"\\\n]|\\.)*"|(?!//).)*)', re.M)
_PRODUCER = re.compile(rb"ML\xefR.([^\0]*)", re.DOTALL)

context_lock = threading.RLock()
"""Held by a thread for as long as it compiles in the default context."""


@cache
def default_context() -> ir.Context:
    """The context that `parse` uses. It has no threads, so the process may fork."""
    context = bindings.new_context()
    context.enable_multithreading(False)
    return context


def parse(source: Source | str, context: ir.Context | None = None) -> ir.Operation:
    """A verified `builtin.module` that holds `source`. Keep it while any op in it is in use."""
    source = Source.from_text(source) if isinstance(source, str) else source
    context = context or default_context()
    try:
        if isinstance(source.content, str):
            _check_nesting(source.name, source.content)
        else:
            _check_producer(source.name, source.content, context)
        with (
            journal.recording(lambda: journal.Activity(journal.PARSER, source.content, "")),
            context,
            ir.native_diagnostics(context),
        ):
            return _parse_module(source)
    except CompileError as failure:
        explained = (with_syntax_hint(found, source) for found in failure.diagnostics)
        hinted = CompileError(with_hints(found, source) for found in explained)
        hinted.sources.update(source.texts)
        raise hinted from None


def _parse_module(source: Source) -> ir.Operation:
    if isinstance(source.content, bytes):
        return ir.Module.parse(source.content).operation
    try:
        op = ir.Operation.parse(source.content, source_name=source.name).operation
    except ir.MLIRError as failure:
        if "'gpu.container_module' attribute" in str(failure):
            with suppress(ir.MLIRError):
                wrapped = _in_container_module(source.content)
                return ir.Operation.parse(wrapped, source_name=source.name).operation
        if "must contain a single top-level operation" not in str(failure):
            raise
        return _parse_unwrapped(source.name, source.content)
    if op.name == "builtin.module":
        return op
    module = ir.Module.create(op.location)
    op.clone(ir.InsertionPoint(module.body))
    return module.operation


def _parse_unwrapped(name: str, text: str) -> ir.Operation:
    """The one parser that takes several top-level ops calls every file `-`: rename it."""
    printed = to_text(ir.Module.parse(text), locations=True)
    named = re.sub(r'"-"(?=:\d)', lambda _: str(ir.StringAttr.get(name)), printed)
    return ir.Operation.parse(named).operation


def _in_container_module(text: str) -> str:
    """Launches need this wrapper, and aliases must stand outside it. No line changes its number."""
    first_op = _FIRST_OP.search(text)
    start = first_op.start() if first_op else 0
    ops, marker, resources = text[start:].partition("{-#")
    aliases = " ".join(_ALIAS.findall(ops))
    opening = f"{aliases} module attributes {{gpu.container_module}} {{ "
    return text[:start] + opening + _ALIAS.sub("", ops) + "\n}" + marker + resources


def _check_nesting(name: str, text: str) -> None:
    """The parser recurses, and overflows its stack on deep input."""
    if sum(map(text.count, "({[<")) <= MAX_NESTING:
        return
    depth = 0
    for token in _BRACKET_OR_SKIPPED.finditer(text):
        if token[0] in ")}]>":
            depth = max(depth - 1, 0)
        elif token[0] in "({[<" and (depth := depth + 1) > MAX_NESTING:
            line = text.count("\n", 0, token.start()) + 1
            where = SourceLocation(name, line, token.start() - text.rfind("\n", 0, token.start()))
            raise ir.error(where, f"nesting is deeper than the limit of {MAX_NESTING} levels")


def _check_producer(name: str, bytecode: bytes, context: ir.Context) -> None:
    ours = _producer(to_bytecode(ir.Module.parse("", context)))
    if (theirs := _producer(bytecode)) != ours:
        message = (
            f"{name} is bytecode from another build of MLIR ({theirs!r}, and this is {ours!r}); "
            "print it as text with the tool that wrote it, and pass the text"
        )
        raise CompileError([Diagnostic("error", None, message)])


def _producer(bytecode: bytes) -> str:
    found = _PRODUCER.match(bytecode)
    return found[1][:64].decode(errors="replace") if found else ""


def to_text(op: ir.Operation, *, locations: bool = False, generic: bool = False) -> str:
    """The text of a whole module. `op` must be valid, unless `generic` is set."""
    text: str = op.operation.get_asm(
        enable_debug_info=locations, print_generic_op_form=generic, assume_verified=True
    )
    if locations and not generic and "nvvm.barrier " in text:
        # Its custom form takes a trailing location for a reduction, and does not parse back.
        return to_text(op, locations=True, generic=True)
    return text


def to_bytecode(op: ir.Operation) -> bytes:
    buffer = io.BytesIO()
    op.operation.write_bytecode(buffer)
    return buffer.getvalue()
