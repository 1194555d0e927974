"""The ops that say which threads do which part of the work."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import product
from math import prod

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.ir.inlining import take_body
from lowerdeck.passes.legalization.elementwise import (
    assemble,
    elements,
    extract,
    flatten,
    from_bits,
    per_element,
    to_bits,
)
from lowerdeck.passes.legalization.loops import nest
from lowerdeck.passes.legalization.rules import Replacement, Rule

_GROUP_WARPS = 4

_Workers = tuple[ir.Value, ir.Value]
"""A worker's number, and how many there are."""


def _in_three_dimensions(number_op: str, count_op: str) -> _Workers:
    worker, workers = build.constant(0), build.constant(1)
    for axis in "xyz":
        earlier = build.arith("muli", build.gpu_index(number_op, axis), workers)
        worker = build.arith("addi", worker, earlier)
        workers = build.arith("muli", workers, build.gpu_index(count_op, axis))
    return worker, workers


def _query(name: str) -> ir.Value:
    return build.value(f"gpu.{name}", [], build.index_type())


def _lanes() -> _Workers:
    """The last subgroup of a block may be short."""
    lane, (thread, threads) = _query("lane_id"), _WORKERS["#gpu.thread"]()
    remaining = build.arith("subi", threads, build.arith("subi", thread, lane))
    return lane, build.arith("minui", remaining, _query("subgroup_size"))


def _warpgroups() -> _Workers:
    warp, warps = _WORKERS["#gpu.warp"]()
    return build.arith("divui", warp, _GROUP_WARPS), build.arith("ceildivui", warps, _GROUP_WARPS)


_WORKERS: Mapping[str, Callable[[], _Workers]] = {
    "#gpu.block": partial(_in_three_dimensions, "block_id", "grid_dim"),
    "#gpu.warpgroup": _warpgroups,
    "#gpu.warp": lambda: (_query("subgroup_id"), _query("num_subgroups")),
    "#gpu.thread": partial(_in_three_dimensions, "thread_id", "block_dim"),
    "#gpu.lane": _lanes,
}
_MEET_AFTERWARDS = ("#gpu.warpgroup", "#gpu.warp", "#gpu.thread")
_INNER_WORKERS = {
    "#gpu.block": (*_MEET_AFTERWARDS, "#gpu.lane"),
    "#gpu.warp": ("#gpu.lane",),
}


def _forall(op: ir.Operation) -> Replacement:
    if op.results:
        return None
    dynamic = iter(op.operands)
    starts, stops, steps = (
        [
            next(dynamic) if ir.ShapedType.is_dynamic_size(bound) else build.constant(bound)
            for bound in ir.attribute(op, name)
        ]
        for name in ("staticLowerBound", "staticUpperBound", "staticStep")
    )
    counts = [
        build.arith("ceildivsi", build.arith("maxsi", build.arith("subi", stop, start), 0), step)
        for start, stop, step in zip(starts, stops, steps, strict=True)
    ]

    def iteration(numbers: list[ir.Value]) -> None:
        offsets = map(partial(build.arith, "muli"), numbers, steps)
        take_body(op, list(map(partial(build.arith, "addi"), starts, offsets)))

    if mapping := [str(item) for item in ir.attribute(op, "mapping", [])]:
        _share(op, mapping, counts, iteration)
    else:
        nest(counts, iteration)
    return []


def _worker_kind(forall: ir.Operation) -> str:
    return next((str(item).partition("<")[0] for item in ir.attribute(forall, "mapping", [])), "")


def _check_nesting(forall: ir.Operation, kind: str) -> None:
    """Workers that an outer loop has sent their own ways would each do a part of this one."""
    around = forall.parent
    while around.name not in ir.FUNCTIONS:
        outer = _worker_kind(around) if around.name == "scf.forall" else ""
        if outer and kind not in _INNER_WORKERS.get(outer, ()):
            message = f"a loop that is mapped to {kind} cannot be inside one mapped to {outer}"
            raise ir.error(forall, message, [(around, "this is the outer loop")])
        around = around.parent


def _share(
    op: ir.Operation,
    mapping: list[str],
    counts: list[ir.Value],
    iteration: Callable[[list[ir.Value]], None],
) -> None:
    """Deals out the iterations in turn, so that any launch shape covers them all."""
    kind = _worker_kind(op)
    if kind not in _WORKERS or len(mapping) != len(counts):
        raise ir.error(op, "scf.forall can be mapped to blocks, warps, threads or lanes alone")
    _check_nesting(op, kind)

    def numbered(number: ir.Value) -> None:
        numbers = list(counts)
        for axis in sorted(range(len(counts)), key=mapping.__getitem__):  # x varies fastest.
            numbers[axis] = build.arith("remui", number, counts[axis])
            number = build.arith("divui", number, counts[axis])
        iteration(numbers)

    worker, workers = _WORKERS[kind]()
    build.for_(worker, reduce(partial(build.arith, "muli"), counts), workers, numbered)
    if kind in _MEET_AFTERWARDS:
        build.barrier()


def _on_lane_0(op: ir.Operation) -> Replacement:
    """Vectors go to lane 0, and come back from it, by shuffles."""
    (lane, *parts), width = op.operands, ir.attribute(op, "warp_size")
    whole_types = [value.type for value in ir.terminator(ir.body(op)).operands]
    arguments = [
        _gather(part, argument.type, width)
        for part, argument in zip(parts, ir.body(op).arguments, strict=True)
    ]
    wholes = build.if_(
        build.compare("eq", lane, 0),
        lambda: take_body(op, arguments),
        lambda: [build.constant(0, type_) for type_ in whole_types],
        whole_types,
    )
    return [
        _own_part(_read_lane(whole, 0, width), result.type, lane)
        for whole, result in zip(wholes, op.results, strict=True)
    ]


def _read_lane(value: ir.Value, lane: int, width: int) -> ir.Value:
    source = [build.constant(number, build.int_type(32)) for number in (lane, width)]
    mode = ir.Attribute.parse("#gpu<shuffle_mode idx>")

    def read(bits: ir.Value) -> ir.Value:
        types = [bits.type, build.int_type(1)]
        return build.op("gpu.shuffle", [bits, *source], types, mode=mode).results[0]

    return from_bits(per_element(read, to_bits(value)), ir.element_type(value.type))


def _positions(whole: ir.Type, part: ir.Type) -> list[list[int]]:
    """For each lane, where the elements of its part lie in the flattened whole."""
    strides = [prod(whole.shape[axis + 1 :]) for axis in range(whole.rank)]
    corners = product(*(range(0, *sizes) for sizes in zip(whole.shape, part.shape, strict=True)))
    inside = list(product(*map(range, part.shape)))
    return [
        [sum((a + b) * s for a, b, s in zip(corner, at, strides, strict=True)) for at in inside]
        for corner in corners
    ]


def _gather(part: ir.Value, type_: ir.Type, width: int) -> ir.Value:
    if part.type == type_:
        return part
    found: dict[int, ir.Value] = {}
    for lane, positions in enumerate(_positions(type_, part.type)):
        found.update(zip(positions, elements(_read_lane(part, lane, width)), strict=True))
    return assemble([found[position] for position in sorted(found)], type_)


def _own_part(whole: ir.Value, type_: ir.Type, lane: ir.Value) -> ir.Value:
    if whole.type == type_:
        return whole
    positions, flat = _positions(whole.type, type_), flatten(whole)
    corners = build.from_elements([build.constant(own[0]) for own in positions])
    corner = extract(corners, [lane])
    return assemble(
        [extract(flat, [build.arith("addi", corner, at)]) for at in positions[0]], type_
    )


RULES: Mapping[str, Rule] = {"scf.forall": _forall, "gpu.warp_execute_on_lane_0": _on_lane_0}
