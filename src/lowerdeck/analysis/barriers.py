"""Which ops make all threads of a block wait for each other."""

from __future__ import annotations

from lowerdeck import ir


def is_barrier(op: ir.Operation) -> bool:
    """Whether `op` waits for the whole block, and orders its accesses to workgroup memory."""
    name = op.name
    if name == "gpu.barrier":
        fenced = ir.attribute(op, "address_spaces")
        return fenced is None or "#gpu.address_space<workgroup>" in map(str, fenced)
    # With operands, `nvvm.barrier` is a named barrier for some of the threads.
    whole_block = ("amdgpu.lds_barrier", "nvvm.barrier0", "nvvm.barrier", "rocdl.barrier")
    return name in whole_block and len(op.operands) == 0


def holds_barrier(block: ir.Block) -> bool:
    """If so, all threads run `block` together: a barrier is valid nowhere else."""
    return any(map(is_barrier, ir.ops_in(block)))
