"""Builds planned deallocs, with the `else` blocks and edge blocks that they need."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial, reduce

from lowerdeck import ir
from lowerdeck.analysis.ownership.guards import Distinct, Guard
from lowerdeck.analysis.ownership.model import Comparison, Place
from lowerdeck.analysis.ownership.placement import Dealloc
from lowerdeck.ir import build


def emit_deallocs(deallocs: Sequence[Dealloc]) -> None:
    original_ops = cache(lambda place: ir.ops_in(_block_at(place)))
    for dealloc in deallocs:
        anchor = original_ops(dealloc.place)[dealloc.position]
        with ir.InsertionPoint(anchor), (dealloc.site or anchor).location:
            _build_guarded(dealloc)


def _block_at(place: Place) -> ir.Block:
    if place.block is not None:
        return place.block
    branch = place.branch
    with branch.location:
        if place.successor is None:
            dialect = branch.name.partition(".")[0]
            build.fill_region(branch.regions[1], [], lambda: None, f"{dialect}.yield")
            return ir.body(branch, 1)
        target = branch.successors[place.successor]
        types = target.arguments.types
        edge = target.create_before(*types, arg_locs=[branch.location] * len(types))
        ir.Operation.create(
            "cf.br", [], list(edge.arguments), successors=[target], ip=ir.InsertionPoint(edge)
        )
        branch.successors[place.successor] = edge
        return edge


def _build_guarded(dealloc: Dealloc) -> None:
    if dealloc.guard is None:
        _build(dealloc)
    else:
        build.if_(_passes(dealloc.guard, dealloc.buffer), partial(_build, dealloc))


def _passes(guard: Guard, buffer: ir.Value) -> ir.Value:
    if isinstance(guard, Distinct):
        address = address_of(buffer)
        differences = [build.compare("ne", address, address_of(o.value)) for o in guard.others]
        return reduce(partial(build.arith, "andi"), differences)
    if guard.history is None:
        flag = build.value("sparse_tensor.has_runtime_library", [], build.int_type(1))
    elif isinstance(flag := guard.history.value, Comparison):
        flag = build.compare(*flag)
    return flag if guard.frees_if else build.arith("xori", flag, 1)


def address_of(memref: ir.Value) -> ir.Value:
    return build.value("memref.extract_aligned_pointer_as_index", [memref], build.index_type())


def _build(dealloc: Dealloc) -> None:
    buffer = dealloc.buffer
    if not dealloc.on_device:
        build.op(
            "bufferization.dealloc_tensor" if ir.is_tensor(buffer.type) else "memref.dealloc",
            [buffer],
        )
        return
    token = ir.Type.parse("!gpu.async.token")
    if dealloc.after:
        build.op("gpu.dealloc", [*dealloc.after, buffer], [token])
    elif dealloc.is_async:
        # Upstream's host lowering takes only the asynchronous form, with one dependency.
        stream = build.value("gpu.wait", [], token)
        build.op("gpu.wait", [build.value("gpu.dealloc", [stream, buffer], token)])
    else:
        build.op("gpu.dealloc", [buffer])
