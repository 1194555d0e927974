"""Device code that is generated from a lowered module when it is first asked for."""

from __future__ import annotations

from collections.abc import Collection
from functools import cached_property

from lowerdeck import ir
from lowerdeck.backend.serialization import Serialized, serialize
from lowerdeck.passes.serialize_kernels import SerializeKernels
from lowerdeck.pipelines.pipeline import Pipeline
from lowerdeck.pipelines.runner import recording
from lowerdeck.runtime.resources import Resources
from lowerdeck.targets import Target


class LoweredCode:
    """The `Code` of a module that has been through a lowering pipeline."""

    def __init__(self, module: ir.Operation, target: Target) -> None:
        self.module = module
        self.target = target
        self._emits_ptx = target.dialect == "nvvm"
        self._whole: Serialized | None = None

    @cached_property
    def mlir(self) -> str:
        return ir.to_text(self.module, locations=True)

    @property
    def llvm(self) -> str:
        """Optimised LLVM IR, with the device libraries linked in."""
        return self._all_entries(intermediates=True).llvm

    @property
    def assembly(self) -> str:
        return self._all_entries(intermediates=not self._emits_ptx).assembly

    @property
    def binary(self) -> bytes:
        if self._emits_ptx:
            return self._assembled[0]
        return self._all_entries(intermediates=False).code_object

    @property
    def gpu_binary(self) -> str:
        """The host code beside a `gpu.binary` for each module, for upstream's host lowering."""
        copy = self.module.clone(ip=False)
        Pipeline.of(SerializeKernels(self.target.chip)).run(copy)
        return ir.to_text(copy)

    @property
    def resources(self) -> dict[str, Resources]:
        """Registers, spills and scratch memory, by entry symbol."""
        if self._emits_ptx:
            return self._assembled[1]
        from lowerdeck.backend.hsaco import CodeObject

        return CodeObject(self.binary).resources()

    def image(self, symbol: str) -> bytes:
        if self._has_device_state:
            unit = self._all_entries(intermediates=False)
        else:
            unit = self._whole or self._serialize(only={symbol})
        return unit.code_object or unit.assembly.encode()

    @cached_property
    def _has_device_state(self) -> bool:
        """Whether the entries share a mutable global, of which each image would have a copy."""
        return any(
            op.name == "llvm.mlir.global"
            and "constant" not in op.attributes
            and ir.attribute(op, "addr_space", 0) != self.target.address_spaces.workgroup
            for gpu_module in ir.gpu_modules(self.module)
            for op in ir.ops_in(ir.body(gpu_module))
        )

    @cached_property
    def _assembled(self) -> tuple[bytes, dict[str, Resources]]:
        from lowerdeck.runtime.ptxas import assemble

        return assemble(self.assembly, self.target)

    def _all_entries(self, *, intermediates: bool) -> Serialized:
        if self._whole is None or (intermediates and not self._whole.llvm):
            self._whole = self._serialize(intermediates=intermediates)
        return self._whole

    def _serialize(
        self, *, only: Collection[str] | None = None, intermediates: bool = False
    ) -> Serialized:
        # A crash in here is replayed by the pass that does the same work.
        equivalent = Pipeline.of(SerializeKernels(self.target.chip, specialised=True))
        with ir.context_lock, recording(equivalent, self.module):
            modules = ir.gpu_modules(self.module)
            return serialize(modules, self.target, only=only, intermediates=intermediates)
