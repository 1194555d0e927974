"""Runs those of MLIR's pattern sets that have no pass, through the transform dialect."""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir


def apply_native_patterns(gpu_module: ir.Operation, rounds: Sequence[Sequence[str]]) -> None:
    """Applies each round's `transform.apply_patterns.*` ops together, to every function."""
    names = ", ".join(f'"{name}"' for name in ir.FUNCTIONS)
    steps = "\n".join(
        "transform.apply_patterns to %functions {"
        + "\n".join(f"transform.apply_patterns.{patterns}" for patterns in round_)
        + "} : !transform.any_op"
        for round_ in rounds
    )
    script = ir.Operation.parse(f"""
        module attributes {{transform.with_named_sequence}} {{
          transform.named_sequence @__transform_main(
              %root: !transform.any_op {{transform.readonly}}) {{
            %functions = transform.structured.match ops{{[{names}]}} in %root
              : (!transform.any_op) -> !transform.any_op
            {steps}
            transform.yield
          }}
        }}""")
    # The interpreter looks for its script in the op that it runs on.
    script.clone(ir.InsertionPoint(ir.body(gpu_module)))
    ir.run_native(gpu_module, "transform-interpreter")
    ir.terminator(ir.body(gpu_module)).erase()
