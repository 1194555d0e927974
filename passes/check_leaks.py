from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.ownership import analyze_ownership
from lowerdeck.errors import CompileError, Diagnostic
from lowerdeck.ir import bindings
from lowerdeck.passes.base import Pass


class CheckLeaks(Pass):
    """Report leaks, double frees and uses after free of memrefs and tensors.

    An allocation leaks if some path neither frees it nor hands it on; the notes give that path.
    Where ownership cannot be decided, the pass warns and does not fail. It changes nothing.
    """

    name = "check-leaks"

    def run(self, module: ir.Operation) -> None:
        errors = _check(module)
        bindings.drop_unreachable_handles()
        if errors:
            raise CompileError(errors)


def _check(module: ir.Operation) -> list[Diagnostic]:
    errors = []
    for function in analyze_ownership(module):
        for found in function.findings:
            if found.is_certain:
                errors.append(ir.diagnostic("error", found.op, found.message, found.notes))
            else:
                ir.warning(found.op, found.message, found.notes)
    return errors
