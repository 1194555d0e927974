"""Mbarriers, and the bulk tensor copies that complete on them, as NVVM ops.

Workgroup memory is named here by its byte address, as an `index`.
"""

from __future__ import annotations

from collections.abc import Sequence

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index, IndexLike

MBARRIER_BYTES = 8
COPY_ALIGNMENT = 128
"""What a bulk tensor copy needs of its address in workgroup memory."""
SWIZZLE_ALIGNMENT = 1024
"""The period of the widest swizzle, which goes by address and not by position in a buffer."""


def word(number: IndexLike, bits: int = 32) -> ir.Value:
    return build.cast("index_cast", Index(number).value, build.int_type(bits))


def _pointer(address: Index) -> ir.Value:
    return build.value("llvm.inttoptr", [word(address)], ir.Type.parse("!llvm.ptr<3>"))


def _cluster_pointer_type() -> ir.Type:
    return ir.Type.parse("!llvm.ptr<7>")


def initialize(barrier: Index, arrivals: IndexLike) -> None:
    build.op("nvvm.mbarrier.init", [_pointer(barrier), word(arrivals)])


def arrive(barrier: Index) -> ir.Value:
    """Returns a token for the phase that it arrived in."""
    return build.value("nvvm.mbarrier.arrive", [_pointer(barrier)], build.int_type(64))


def arrive_in_cluster(barrier: Index, block: Index) -> None:
    """Arrives at the barrier that has this address in the cluster's block of that rank."""
    remote = build.value("nvvm.mapa", [_pointer(barrier), word(block)], _cluster_pointer_type())
    build.op("nvvm.mbarrier.arrive", [remote])


def arrive_without_completing(barrier: Index, arrivals: IndexLike) -> ir.Value:
    operands = [_pointer(barrier), word(arrivals)]
    return build.value("nvvm.mbarrier.arrive.nocomplete", operands, build.int_type(64))


def arrive_expecting(barrier: Index, copied_bytes: IndexLike) -> None:
    """Arrives, and keeps the phase open until copies have delivered `copied_bytes`."""
    build.op("nvvm.mbarrier.arrive.expect_tx", [_pointer(barrier), word(copied_bytes)])


def has_completed(barrier: Index, token: ir.Value) -> ir.Value:
    return build.value("nvvm.mbarrier.test.wait", [_pointer(barrier), token], build.int_type(1))


def wait(barrier: Index, parity: ir.Value, nanoseconds: IndexLike | None = None) -> None:
    """Blocks until the phase of this `i1` parity is complete. A new barrier has completed phase 1.

    `nanoseconds` hints how long each attempt may sleep.
    """
    operands = [_pointer(barrier), build.cast("extui", parity, build.int_type(32))]
    if nanoseconds is not None:
        operands.append(word(nanoseconds))

    def is_pending() -> list[ir.Value]:
        done = build.value("nvvm.mbarrier.try_wait", operands, build.int_type(1))
        return [build.arith("xori", done, 1)]

    loop = build.op("scf.while", regions=2)
    build.fill_region(loop.regions[0], [], is_pending, "scf.condition")
    build.fill_region(loop.regions[1], [], lambda: None)


def by_warp(thread: Index) -> Index:
    """`thread` again, in a form whose warp ptxas knows to be the same in all lanes.

    What follows from the warp alone, such as a wgmma descriptor, then stays in uniform registers.
    """
    i32 = build.int_type(32)
    operands = [word(thread // 32), build.constant(0, i32), build.constant(32, i32)]
    mode = ir.Attribute.parse("#gpu<shuffle_mode idx>")
    shuffle = build.op("gpu.shuffle", operands, [i32, build.int_type(1)], mode=mode)
    warp = Index(build.cast("index_castui", shuffle.results[0], build.index_type()))
    return warp % 32 * 32 + thread % 32  # A block has at most 32 warps.


def synchronize_warp() -> None:
    build.op("nvvm.bar.warp.sync", [build.constant(-1, build.int_type(32))])


def synchronize_cluster() -> None:
    build.op("nvvm.cluster.arrive")
    build.op("nvvm.cluster.wait")


def publish_shared_writes() -> None:
    """Lets the copy engine and wgmma see what this thread has written to workgroup memory."""
    build.op(
        "nvvm.fence.proxy",
        kind=ir.Attribute.parse("#nvvm.proxy_kind<async.shared>"),
        space=ir.Attribute.parse("#nvvm.shared_space<cta>"),
    )


def load_box(
    destination: Index,
    tensor_map: ir.Value,
    coordinates: Sequence[IndexLike],
    barrier: Index,
    multicast_mask: ir.Value | None = None,
) -> None:
    """Starts a copy into workgroup memory. Coordinates come innermost first."""
    target = build.value("llvm.addrspacecast", [_pointer(destination)], _cluster_pointer_type())
    mask = [] if multicast_mask is None else [multicast_mask]
    build.op(
        "nvvm.cp.async.bulk.tensor.shared.cluster.global",
        [target, tensor_map, *map(word, coordinates), _pointer(barrier), *mask],
        segments=(1, 1, len(coordinates), 1, 0, len(mask), 0, 0),
    )


def store_box(source: Index, tensor_map: ir.Value, coordinates: Sequence[IndexLike]) -> None:
    """Starts a copy out of workgroup memory. Coordinates come innermost first."""
    build.op(
        "nvvm.cp.async.bulk.tensor.global.shared.cta",
        [tensor_map, _pointer(source), *map(word, coordinates)],
        segments=(1, 1, len(coordinates), 0, 0),
    )
