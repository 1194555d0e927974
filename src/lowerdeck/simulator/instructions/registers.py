"""Where a thread is, and how large its launch."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from lowerdeck.simulator.batch import Batch, Threads, coordinates
from lowerdeck.simulator.clusters import Clusters
from lowerdeck.simulator.instructions.pointers import pointer_to
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Effect, define, rule
from lowerdeck.simulator.values import Array, wrap

_Read = Callable[[Threads, int], Any]
_DISPATCH_PACKET = struct.Struct("<4x3H2x3I4xI32x")
"""HSA's: the block's extents, the grid's in threads, and the bytes of workgroup memory."""


def _thread_id(threads: Threads, axis: int) -> Any:
    block = threads.batch.shape.block
    return coordinates(threads.in_block, block, axis) if block[axis] > 1 else 0


def _block_id(threads: Threads, axis: int) -> Any:
    batch, grid = threads.batch, threads.batch.shape.grid
    blocks = threads.blocks + batch.first_block if batch.block_count > 1 else batch.first_block
    return coordinates(blocks, grid, axis) if grid[axis] > 1 else 0


def _block_size(threads: Threads, axis: int) -> int:
    return threads.batch.shape.block[axis]


def _grid_size(threads: Threads, axis: int) -> int:
    return threads.batch.shape.grid[axis]


def _cluster_size(threads: Threads, axis: int) -> int:
    return (threads.batch.shape.cluster or (1, 1, 1))[axis]


def _read_clock(threads: Threads) -> int:
    threads.batch.changes += 1  # A thread that watches the clock is not stuck.
    return threads.batch.time


_SREG = "nvvm.read.ptx.sreg."
_WITH_AXIS: dict[str, _Read] = {
    _SREG + "tid": _thread_id,
    _SREG + "ctaid": _block_id,
    _SREG + "ntid": _block_size,
    _SREG + "nctaid": _grid_size,
    _SREG + "cluster.nctaid": _cluster_size,
    _SREG + "cluster.ctaid": lambda t, axis: _block_id(t, axis) % _cluster_size(t, axis),
    _SREG + "clusterid": lambda t, axis: _block_id(t, axis) // _cluster_size(t, axis),
    _SREG + "nclusterid": lambda t, axis: _grid_size(t, axis) // _cluster_size(t, axis),
    "rocdl.workitem.id": _thread_id,
    "rocdl.workgroup.id": _block_id,
}
_OCKL: dict[str, _Read] = {
    "__ockl_get_local_id": _thread_id,
    "__ockl_get_group_id": _block_id,
    "__ockl_get_local_size": _block_size,
    "__ockl_get_num_groups": _grid_size,
}
_WITHOUT_AXIS: dict[str, Callable[[Threads], Any]] = {
    _SREG + "laneid": lambda t: t.in_subgroup,
    _SREG + "lanemask.eq": lambda t: 1 << t.in_subgroup,
    _SREG + "lanemask.lt": lambda t: (1 << t.in_subgroup) - 1,
    _SREG + "lanemask.le": lambda t: (2 << t.in_subgroup) - 1,
    _SREG + "lanemask.ge": lambda t: -1 << t.in_subgroup,
    _SREG + "lanemask.gt": lambda t: -2 << t.in_subgroup,
    _SREG + "cluster.ctarank": lambda t: t.batch.unit(Clusters).ranks[t.blocks],
    _SREG + "cluster.nctarank": lambda t: t.batch.unit(Clusters).size,
    _SREG + "total.smem.size": lambda t: t.batch.workgroup.size,
    **dict.fromkeys(
        (_SREG + "warpid", "rocdl.wave.id"), lambda t: t.in_block // t.batch.subgroup_size
    ),
    **dict.fromkeys((_SREG + "warpsize", "rocdl.wavefrontsize"), lambda t: t.batch.subgroup_size),
    **dict.fromkeys((_SREG + "clock", _SREG + "clock64", _SREG + "globaltimer"), _read_clock),
    **dict.fromkeys(
        (_SREG + "dynamic.smem.size", "llvm.nvvm.read.ptx.sreg.dynamic_smem_size"),
        lambda t: t.batch.shape.shared_bytes,
    ),
}


@rule(*(f"{name}.{axis}" for name in _WITH_AXIS for axis in "xyz"))
def _read_axis(op: Op) -> Effect:
    read, axis, type_ = _WITH_AXIS[op.name[:-2]], "xyz".index(op.name[-1]), op.result
    return Effect(lambda threads: wrap(np.atleast_1d(read(threads, axis)), type_))


@rule(*_OCKL)
def _query_ockl(op: Op) -> Effect:
    read, type_ = _OCKL[op.name], op.result
    return Effect(lambda threads, axis: wrap(np.atleast_1d(read(threads, int(axis[0]))), type_))


@rule(*_WITHOUT_AXIS)
def _read(op: Op) -> Effect:
    read, type_ = _WITHOUT_AXIS[op.name], op.result
    return Effect(lambda threads: wrap(np.atleast_1d(read(threads)), type_))


@rule("rocdl.mbcnt.lo", "rocdl.mbcnt.hi")
def _count_lanes_below(op: Op) -> Effect:
    first_lane = 32 if op.name.endswith("hi") else 0

    def count(threads: Threads, mask: Array, start: Array) -> Array:
        below = (1 << np.clip(threads.in_subgroup - first_lane, 0, 32)) - 1
        total: Array = start + np.bitwise_count(mask & below)
        return total

    return Effect(count)


def _dispatch_packet(batch: Batch) -> Array:
    region = batch.machine.memory.reserve(_DISPATCH_PACKET.size, "the dispatch packet", "constant")
    batch.stack[_dispatch_packet] = region
    grid, block = batch.shape.grid, batch.shape.block
    extents = (blocks * threads % 2**32 for blocks, threads in zip(grid, block, strict=True))
    _DISPATCH_PACKET.pack_into(region.data.data, 0, *block, *extents, batch.workgroup.size)
    return pointer_to(region.base)


define("llvm.amdgcn.dispatch.ptr", Effect(lambda threads: threads.batch.unit(_dispatch_packet)))
