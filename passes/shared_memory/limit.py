"""The error for a kernel that needs more workgroup memory than its chip has."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.shared_memory import SharedMemoryPlan
from lowerdeck.targets import Target


def check_limit(kernel: ir.Operation, plan: SharedMemoryPlan, earlier: int, target: Target) -> None:
    """`earlier` is what a previous run planned for the same kernel."""
    needed = plan.size + earlier
    if needed <= target.max_shared_bytes:
        return
    time, live = plan.peak()
    at_peak = {placed.buffer for placed in live}
    notes = [
        (
            placed.buffer.location,
            f"{placed.request.size} bytes for {placed.buffer.name} : {placed.buffer.type}, "
            + ("live at the peak" if placed.buffer in at_peak else "not live at the peak"),
        )
        for placed in sorted(plan.placements, key=lambda placed: -placed.request.size)
    ]
    live_bytes = sum(placed.request.size for placed in live)
    buffers = "1 buffer" if len(live) == 1 else f"{len(live)} buffers"
    gaps = f", and {plan.size - live_bytes} in gaps" if plan.size > live_bytes else ""
    notes.append(
        (plan.ops[time].location, f"the peak is here: {live_bytes} bytes in {buffers}{gaps}")
    )
    subject = "this launch" if kernel.name == "gpu.launch" else f"kernel @{ir.symbol_name(kernel)}"
    raise ir.error(kernel, over_limit(subject, needed, target), notes)


def over_limit(subject: str, needed: int, target: Target) -> str:
    return (
        f"{subject} needs {needed} bytes of shared memory, {needed - target.max_shared_bytes} "
        f"more than the limit of {target.max_shared_bytes} on {target.chip}"
    )
