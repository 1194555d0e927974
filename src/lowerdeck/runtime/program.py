"""A compiled program."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck.runtime.code import Code
from lowerdeck.runtime.spec import KernelSpec
from lowerdeck.targets import Target


class Program:
    def __init__(self, target: Target, code: Code, specs: Sequence[KernelSpec]) -> None:
        self.target = target
        self.code = code
        self.specs = specs

    @property
    def assembly(self) -> str:
        return self.code.assembly

    @property
    def binary(self) -> bytes:
        return self.code.binary
