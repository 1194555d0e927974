"""One source for one target, and the outputs that can be had from it."""

from __future__ import annotations

import hashlib
import marshal
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from lowerdeck.errors import CompileError, CompileWarning, UsageError
from lowerdeck.files import Source, StrPath
from lowerdeck.jobs.cache import Cache
from lowerdeck.jobs.fingerprint import compiler_fingerprint, file_fingerprint, is_self_contained
from lowerdeck.pipelines.lowering import LoweringOptions
from lowerdeck.pipelines.vendors import lowering_for

if TYPE_CHECKING:
    from lowerdeck.pipelines.pipeline import Hook
    from lowerdeck.runtime.program import Program

DESCRIPTION = "description"
"""The output that holds all of a program but its code."""

_IMAGE = "image of "
_T = TypeVar("_T")


@dataclass(frozen=True)
class Job:
    """Plain data, which can travel to another process or machine."""

    source: Source
    lowering: LoweringOptions
    plugins: tuple[Source, ...] = ()
    cache: Cache | None = None

    @classmethod
    def of(
        cls,
        source: Source,
        chip: str,
        *,
        plugins: Sequence[StrPath] = (),
        cache: bool = True,
        **options: Any,
    ) -> Job:
        if isinstance(plugins, str | os.PathLike):
            raise UsageError(f"plugins is a list of files, as in [{os.fspath(plugins)!r}]")
        store = Cache.from_environment() if cache else None
        return cls(source, lowering_for(chip, **options), tuple(map(Source.read, plugins)), store)

    def output(self, name: str, hooks: Sequence[Hook] = ()) -> bytes:
        """`hooks` see the passes, of which none runs if the output is in the cache."""
        return Outputs(self, hooks).get(name)


class Outputs:
    """Takes each output from the cache, and compiles when the first one is not there.

    It is also the `Code` of the program that it gives.
    """

    def __init__(self, job: Job, hooks: Sequence[Hook] = ()) -> None:
        self._job = job
        self._hooks = hooks
        self._made: dict[str, bytes] = {}
        self._may_store = True
        self._warnings: list[str] = []

    def program(self) -> Program:
        from lowerdeck.runtime import bundle
        from lowerdeck.runtime.program import Program

        known = bundle.from_bytes(self.get(DESCRIPTION)) if self._job.cache else self._compiled
        return Program(
            known.target,
            self,
            _later(lambda: known.specs),
            _later(lambda: known.functions.values()),
        )

    @property
    def mlir(self) -> str:
        return self.get("mlir").decode()

    @property
    def llvm(self) -> str:
        return self.get("llvm").decode()

    @property
    def assembly(self) -> str:
        return self.get("assembly").decode()

    @property
    def binary(self) -> bytes:
        return self.get("binary")

    @property
    def gpu_binary(self) -> str:
        return self.get("gpu_binary").decode()

    def image(self, symbol: str) -> bytes:
        return self.get(_IMAGE + symbol)

    def get(self, name: str) -> bytes:
        """`bundle`, `DESCRIPTION`, or the name of one of the properties above."""
        if name not in self._made:
            self._made[name] = self.cached(name) or self._make_and_store(name)
        return self._made[name]

    def cached(self, name: str) -> bytes | None:
        """The stored output. Its warnings are issued again, as a compilation would issue them."""
        stored = self._job.cache.get(self._key(name)) if self._job.cache else None
        if stored is None:
            return None
        messages, content = marshal.loads(stored)
        self._warn(messages)
        return bytes(content)

    def _warn(self, messages: list[str]) -> None:
        if not self._warnings:
            self._warnings = messages
            for message in messages:
                warnings.warn(message, CompileWarning, stacklevel=2)

    def _key(self, name: str) -> bytes:
        key = self._identity + name.encode()
        if name == "binary" and self._job.lowering.target.dialect == "nvvm":
            from lowerdeck.runtime.ptxas import find_ptxas

            key += repr(file_fingerprint(find_ptxas())).encode()
        return key

    @cached_property
    def _identity(self) -> bytes:
        digest = hashlib.sha256(compiler_fingerprint() + repr(self._job.lowering).encode())
        # The name counts too: locations and failed assertions quote it.
        for source in (self._job.source, *self._job.plugins):
            content = source.content
            digest.update(repr((source.name, len(content))).encode())
            digest.update(content.encode() if isinstance(content, str) else content)
        return digest.digest()

    def _make_and_store(self, name: str) -> bytes:
        job = self._job
        try:
            content = self._make(name)
        except CompileError as refusal:
            refusal.sources.update(job.source.texts)
            raise
        if job.cache and self._may_store:
            label = f"{job.source.name} {job.lowering.chip} {name}"
            job.cache.put(self._key(name), label, marshal.dumps((self._warnings, content)))
        return content

    def _make(self, name: str) -> bytes:
        program = self._compiled
        if name in ("bundle", DESCRIPTION):
            return _bundle(program, with_code=name == "bundle")
        if name.startswith(_IMAGE):
            return program.code.image(name.removeprefix(_IMAGE))
        content: str | bytes = getattr(program.code, name)
        return content.encode() if isinstance(content, str) else content

    @cached_property
    def _compiled(self) -> Program:
        from lowerdeck import ir
        from lowerdeck.driver.compiler import compile_source
        from lowerdeck.ir.diagnostics import pass_on

        job = self._job
        self._may_store = self._load_plugins()
        with ir.collect_diagnostics() as diagnostics:
            program = compile_source(job.source, job.lowering, self._hooks)
        pass_on(diagnostics)
        texts = job.source.texts
        self._warn([found.render(texts) for found in diagnostics if found.severity == "warning"])
        return program

    def _load_plugins(self) -> bool:
        """Returns whether the key covers every pass that will run."""
        job = self._job
        if not job.plugins and not job.lowering.passes:
            return True
        from lowerdeck.pipelines.plugins import load_plugin

        covered = {item.__module__ for plugin in job.plugins for item in load_plugin(plugin)}
        homes = {type(step.pass_).__module__ for step in job.lowering.build()}
        is_known = all(home.startswith("lowerdeck.") for home in homes - covered)
        return is_known and all(map(is_self_contained, job.plugins))


def _bundle(program: Program, *, with_code: bool) -> bytes:
    from lowerdeck.runtime import bundle
    from lowerdeck.runtime.program import Program

    code = program.code if with_code else bundle.StoredCode(program.target, "", "", b"")
    return bundle.to_bytes(Program(program.target, code, program.specs, program.functions.values()))


def _later(items: Callable[[], Iterable[_T]]) -> Iterator[_T]:
    yield from items()
