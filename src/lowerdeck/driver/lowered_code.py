"""Device code that is generated from a lowered module when it is first asked for."""

from __future__ import annotations

from functools import cached_property

from lowerdeck import ir
from lowerdeck.backend.serialization import Serialized, serialize
from lowerdeck.targets import Target


class LoweredCode:
    def __init__(self, module: ir.Operation, target: Target) -> None:
        self.module = module
        self.target = target

    @cached_property
    def mlir(self) -> str:
        return ir.to_text(self.module, locations=True)

    @cached_property
    def _whole(self) -> Serialized:
        return serialize(ir.gpu_modules(self.module), self.target, intermediates=True)

    @property
    def llvm(self) -> str:
        return self._whole.llvm

    @property
    def assembly(self) -> str:
        return self._whole.assembly

    @property
    def binary(self) -> bytes:
        return self._whole.code_object

    def image(self, symbol: str) -> bytes:
        unit = serialize(ir.gpu_modules(self.module), self.target, only={symbol})
        return unit.code_object or unit.assembly.encode()
