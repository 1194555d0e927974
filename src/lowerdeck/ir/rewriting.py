"""Changing IR: pattern sets and MLIR's native passes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

from lowerdeck import ir
from lowerdeck.errors import SourceLocation, UsageError
from lowerdeck.ir import bindings

PatternSet = Any
"""MLIR's `RewritePatternSet`."""

Rewriter = Any
"""MLIR's `PatternRewriter`."""

_NO_MATCH = True

_Callback = Callable[[Any, Rewriter], object]


class Rewrite(NamedTuple):
    """One application of a pattern."""

    pattern: str
    op: str
    location: SourceLocation | None


@contextmanager
def record_rewrites(limit: int | None = None) -> Iterator[list[Rewrite]]:
    """Lists what the patterns added in the block rewrite. After `limit` rewrites nothing matches.

    It wraps MLIR's own `add` for the whole process, to see passes that drive their own patterns.
    """
    rewrites: list[Rewrite] = []
    pattern_set = bindings.rewrite.RewritePatternSet
    native_add = pattern_set.add

    def add(patterns: PatternSet, root: Any, fn: _Callback, benefit: int = 1) -> None:
        native_add(patterns, root, _recorded(fn, rewrites, limit), benefit)

    pattern_set.add = add
    try:
        yield rewrites
    finally:
        pattern_set.add = native_add


def _recorded(callback: _Callback, rewrites: list[Rewrite], limit: int | None) -> _Callback:
    def recorded(op: Any, rewriter: Rewriter) -> object:
        if len(rewrites) == limit:
            return _NO_MATCH
        rewrite = Rewrite(_name_of(callback), op.operation.name, ir.source_location(op))
        declined = callback(op, rewriter)
        if not declined:
            rewrites.append(rewrite)
        return declined

    return recorded


def _name_of(pattern: object) -> str:
    function = getattr(pattern, "func", pattern)  # Looks through `functools.partial`.
    name: str = getattr(function, "__qualname__", type(function).__qualname__)
    return name.rpartition("<locals>.")[2]


def add_pattern(
    patterns: PatternSet, root: str, pattern: Callable[[ir.Operation, Rewriter], bool]
) -> None:
    """Adds `pattern`, which returns whether it rewrote its op.

    The ops that it builds go before that op, with that op's location.
    """

    def callback(op: Any, rewriter: Rewriter) -> bool:
        with rewriter.ip, op.location:
            return not pattern(op.operation, rewriter)

    callback.__qualname__ = _name_of(pattern)
    patterns.add(root, callback)


class _GuardedPatternSet:
    """Keeps exceptions out of the native driver, and refuses the root names that it ignores."""

    def __init__(self, context: ir.Context) -> None:
        self.native = bindings.rewrite.RewritePatternSet(context)
        self.failure: BaseException | None = None
        self._context = context

    def add(self, root: Any, fn: _Callback, benefit: int = 1) -> None:
        if isinstance(root, str) and _is_misspelt(self._context, root):
            raise UsageError(f"a pattern is rooted on {root!r}, which is not an op")

        def guarded(op: Any, rewriter: Rewriter) -> object:
            if self.failure is not None:
                return _NO_MATCH
            try:
                return fn(op, rewriter)
            except BaseException as failure:
                self.failure = failure
                return _NO_MATCH

        guarded.__qualname__ = _name_of(fn)
        self.native.add(root, guarded, benefit)


def _is_misspelt(context: ir.Context, op_name: str) -> bool:
    try:
        context.get_dialect_descriptor(op_name.partition(".")[0])
    except ValueError:
        return not context.allow_unregistered_dialects
    return not context.is_registered_operation(op_name)


def apply_patterns(
    root: ir.Operation, populate: Callable[[PatternSet], None], *, greedily: bool = False
) -> None:
    """Applies the patterns that `populate` adds to the ops inside `root`.

    By default each op is visited once, inner ops first, and nothing else changes; a pattern may
    erase only its own op. `greedily` repeats until nothing matches, folding and removing dead ops.
    """
    with root.context, root.location:
        patterns = _GuardedPatternSet(root.context)
        populate(patterns)
        rewrite = bindings.rewrite
        drive = (
            rewrite.apply_patterns_and_fold_greedily
            if greedily
            else rewrite.walk_and_apply_patterns
        )
        try:
            drive(root.operation, patterns.native.freeze())
        except RuntimeError:
            raise ir.error(root, "the patterns keep rewriting and never settle") from None
    if patterns.failure is not None:
        raise patterns.failure


@lru_cache(maxsize=128)
def pass_manager(context: ir.Context, anchor: str, pipeline: str) -> Any:
    """A native pass manager that runs `pipeline` on ops named `anchor`.

    It is kept, since `canonicalize` spends longer gathering its patterns than applying them.
    """
    try:
        return bindings.passmanager.PassManager.parse(f"{anchor}({pipeline})", context)
    except ValueError as failure:
        raise UsageError(str(failure).strip()) from None


def run_native(op: ir.Operation, pipeline: str, *, verify: bool = False) -> None:
    """Runs native passes, given as pipeline text, on `op`. Handles into `op` become invalid."""
    op = op.operation
    manager = pass_manager(op.context, op.name, pipeline)
    manager.enable_verifier(verify)
    with ir.native_diagnostics(op.context):
        manager.run(op)


def verify(op: ir.Operation) -> None:
    with ir.native_diagnostics(op.context):
        op.operation.verify()
