"""Gives device symbols names that every assembler takes and no other module uses."""

from __future__ import annotations

import re
from collections import Counter

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import ENTRY
from lowerdeck.passes.base import Pass

_PTX_WORDS = ("A7", "WARP_SZ", "function_name", "inlined_at", "_")
_LIBRARY_NAMES = ("__nv", "__ocml_", "__ockl_", "__oclc_", "__assertfail", "vprintf")

_REFERENCES = {
    "llvm.mlir.addressof": "global_name",
    "llvm.call": "callee",
    "func.call": "callee",
    "memref.get_global": "name",
}


class LegalizeSymbolNames(Pass):
    """Renames the kernels and globals whose names PTX refuses or an earlier `gpu.module` has.

    All modules are assembled as one unit. Launches follow their kernels, and a kernel's source
    name stays in its signature.
    """

    name = "legalize-symbol-names"

    def run(self, module: ir.Operation) -> None:
        gpu_modules = ir.gpu_modules(module)
        symbols = [
            op for m in gpu_modules for op in ir.ops_in(ir.body(m)) if "sym_name" in op.attributes
        ]
        names = _Names(symbols)
        renamed: dict[str, dict[str, str]] = {}
        for op in filter(_is_definition, symbols):
            if (new := names.claim(old := ir.symbol_name(op))) != old:
                op.attributes["sym_name"] = ir.StringAttr.get(new)
                renamed.setdefault(ir.symbol_name(op.parent), {})[old] = new
        if renamed:
            for gpu_module in gpu_modules:
                _update_references(gpu_module, renamed.get(ir.symbol_name(gpu_module), {}))
            _update_launches(module, renamed)


def _is_definition(op: ir.Operation) -> bool:
    if op.name == "llvm.mlir.global" and "external" in str(op.attributes["linkage"]):
        return "value" in op.attributes or bool(op.regions[0].blocks)
    return op.name not in ir.FUNCTIONS or bool(op.regions[0].blocks)


class _Names:
    def __init__(self, symbols: list[ir.Operation]) -> None:
        self._in_source = {ir.symbol_name(op) for op in symbols}
        self._claimed = {ir.symbol_name(op) for op in symbols if not _is_definition(op)}
        self._copies: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        stem = re.sub(r"\W", "_", wanted, flags=re.ASCII)
        if not stem or stem[0].isdigit() or stem in _PTX_WORDS or stem.startswith(_LIBRARY_NAMES):
            stem = f"s_{stem}"
        name = stem
        while name in self._claimed or (name != wanted and name in self._in_source):
            self._copies[stem] += 1
            name = f"{stem}_{self._copies[stem]}"
        self._claimed.add(name)
        return name


def _update_references(gpu_module: ir.Operation, renamed: dict[str, str]) -> None:
    for op in ir.find(gpu_module, *_REFERENCES):
        if (old := ir.attribute(op, _REFERENCES[op.name])) in renamed:
            op.attributes[_REFERENCES[op.name]] = ir.FlatSymbolRefAttr.get(renamed[old])
    for kernel in ir.kernels(gpu_module):
        if (entry := ir.attribute(kernel, ENTRY)) and entry["kernel"] in renamed:
            kernel.attributes[ENTRY] = ir.to_attribute(
                {**entry, "kernel": renamed[entry["kernel"]]}
            )


def _update_launches(module: ir.Operation, renamed: dict[str, dict[str, str]]) -> None:
    for launch in ir.find(module, "gpu.launch_func"):
        owner, kernel = ir.SymbolRefAttr(launch.attributes["kernel"]).value[-2:]
        if new := renamed.get(owner, {}).get(kernel):
            launch.attributes["kernel"] = ir.SymbolRefAttr.get([owner, new])
