"""Makes a launch ask for the pool, on top of the user's own dynamic memory."""

from __future__ import annotations

from lowerdeck import ir
from lowerdeck.analysis.kernel_spec import SHARED_BYTES
from lowerdeck.ir import build
from lowerdeck.ir.editing import attributes_of
from lowerdeck.passes.shared_memory.limit import over_limit
from lowerdeck.targets import Target

_SIZE_SEGMENT = 10
"""In `gpu.launch` and `gpu.launch_func` alike, it follows the tokens and three triples of sizes."""


def planned_bytes(op: ir.Operation) -> int:
    """The size of a kernel's pool, or how many of a launch's dynamic bytes are for the pool."""
    return int(ir.attribute(op, SHARED_BYTES, 0))


def dynamic_size(launch: ir.Operation) -> ir.Value | None:
    segments = ir.attribute(launch, "operandSegmentSizes")
    return launch.operands[sum(segments[:_SIZE_SEGMENT])] if segments[_SIZE_SEGMENT] else None


def reserve(
    launch: ir.Operation, planned: int, target: Target | None, rewriter: ir.Rewriter
) -> bool:
    """Makes `launch` include `planned` bytes. Returns False if it already does."""
    missing = planned - planned_bytes(launch)
    if missing == 0:
        return False
    segments = ir.attribute(launch, "operandSegmentSizes")
    position, given = sum(segments[:_SIZE_SEGMENT]), dynamic_size(launch)
    known = 0 if given is None else ir.constant_int(given)
    if known is None:
        size = build.arith("addi", given, missing)
    elif target is not None and known + missing > target.max_shared_bytes:
        message = over_limit("this launch", known + missing, target)
        raise ir.error(launch, f"{message}; {planned} of them are for the kernel's own buffers")
    else:
        size = build.constant(known + missing, build.int_type(32))

    launch.attributes[SHARED_BYTES] = ir.to_attribute(planned)
    if given is None:
        segments[_SIZE_SEGMENT] = 1
        rewriter.replace_op(launch, _with_operand(launch, position, size, segments))
    else:
        launch.operands[position] = size
    return True


def _with_operand(
    launch: ir.Operation, position: int, operand: ir.Value, segments: list[int]
) -> ir.Operation:
    """The bindings cannot add an operand, so this builds a new op and moves the body to it."""
    operands = list(launch.operands)
    operands.insert(position, operand)
    result_types = [result.type for result in launch.results]
    rebuilt = build.op(
        launch.name,
        operands,
        result_types,
        regions=len(launch.regions),
        segments=segments,
        **attributes_of(launch),
    )
    for old, new in zip(launch.regions, rebuilt.regions, strict=True):
        for block in list(old.blocks):
            block.append_to(new)
    return rebuilt
