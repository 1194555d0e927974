"""Instructions that exchange values among the lanes of a subgroup."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from lowerdeck.simulator.instructions import floats, integers
from lowerdeck.simulator.op import Op
from lowerdeck.simulator.rules import Compute, Effect, define, rule
from lowerdeck.simulator.subgroups import Subgroups
from lowerdeck.simulator.values import Array, Value, wrap

_ALL = np.ones(1, np.uint8)
_ROW = 16
"""DPP and the permlane instructions see a wave as rows of this many lanes."""


def collective(function: Compute) -> Effect:
    """An instruction whose function gets `Subgroups` before its operands."""
    return Effect(
        lambda threads, *operands: function(Subgroups(threads), *operands), converges=True
    )


def _lowest_lane(mask: Array) -> Array:
    lane: Array = np.bitwise_count(~mask & (mask - 1)).astype(int)
    return lane


@rule("nvvm.shfl.sync")
def _shuffle(op: Op) -> Effect:
    kind, returns_validity = op.keyword("kind"), op.has("return_value_and_is_valid")

    def shuffle(warps: Subgroups, _: Array, value: Array, offset: Array, control: Array) -> Value:
        lane, offset = warps.lane, offset.astype(int) & 31
        segment = control.astype(int) >> 8 & 31
        bound = lane & segment | control & 31 & ~segment
        source = {
            "up": lane - offset,
            "down": lane + offset,
            "bfly": lane ^ offset,
            "idx": lane & segment | offset & ~segment,
        }[kind]
        valid = source >= bound if kind == "up" else source <= bound
        found = warps.read(value, np.where(valid, source, lane))
        return (found, valid.view(np.uint8)) if returns_validity else found

    return collective(shuffle)


@rule("nvvm.redux.sync")
def _reduce(op: Op) -> Effect:
    kind = op.keyword("kind")
    if op.result.is_float:
        combine = floats.BINARY[kind[1:] + ("imum" if op.integer("nan") else "num")]
    else:
        combine = integers.arithmetic({"min": "smin", "max": "smax"}.get(kind, kind), op.result)

    def reduce_members(warps: Subgroups, value: Array, mask: Array) -> Array:
        members = warps.ballot(_ALL) & mask
        table = warps.table(np.abs(value) if op.integer("abs") else value)
        first = _lowest_lane(members)

        def include(total: Array, lane: int) -> Array:
            counts = (members >> lane & 1 == 1) & (first < lane)
            return np.where(counts, combine(total, table[warps.index, lane]), total)

        return reduce(include, range(warps.size), table[warps.index, first % warps.size])

    return collective(reduce_members)


@rule("nvvm.vote.sync")
def _vote(op: Op) -> Effect:
    kind, type_ = op.keyword("kind"), op.result

    def vote(warps: Subgroups, mask: Array, predicate: Array) -> Array:
        members, ayes = warps.ballot(_ALL) & mask, warps.ballot(predicate) & mask
        some, every = ayes != 0, ayes == members
        return wrap({"ballot": ayes, "any": some, "all": every, "uni": every | ~some}[kind], type_)

    return collective(vote)


@rule("rocdl.ballot", "llvm.nvvm.activemask")
def _ballot(op: Op) -> Effect:
    type_ = op.result
    return collective(lambda subgroups, predicate=_ALL: wrap(subgroups.ballot(predicate), type_))


def _elect(warps: Subgroups, mask: Array | int = 2**32 - 1) -> Array:
    elected: Array = warps.lane == _lowest_lane(warps.ballot(_ALL) & mask)
    return elected.view(np.uint8)


def _swizzle(waves: Subgroups, value: Array, pattern: Array) -> Array:
    lane, bits = waves.lane, int(pattern[0])
    if bits & 0x8000:
        return waves.read(value, _within_quad(lane, bits))
    return waves.read(value, lane & 32 | (lane & bits | bits >> 5) & 31 ^ bits >> 10 & 31)


def _within_quad(lane: Array, selectors: int) -> Array:
    return lane & ~3 | selectors >> 2 * (lane & 3) & 3


def _cross_rows(waves: Subgroups, _: Array, value: Array, low: Array, high: Array) -> Array:
    column = waves.lane % _ROW
    selector = np.where(column < 8, low, high) >> 4 * (column % 8) & 15
    return waves.read(value, (waves.lane ^ _ROW) - column + selector)


define("nvvm.elect.sync", collective(_elect))
define("rocdl.ds_swizzle", collective(_swizzle))
define("rocdl.permlanex16", collective(_cross_rows))
define("rocdl.ds_bpermute", collective(lambda waves, byte, value: waves.read(value, byte >> 2)))
define("rocdl.readlane", collective(Subgroups.read))
define(
    "rocdl.readfirstlane",
    collective(lambda waves, value: waves.read(value, waves.lane[waves.first_rows][waves.index])),
)


@rule("rocdl.permlane16.swap", "rocdl.permlane32.swap")
def _swap_rows(op: Op) -> Effect:
    """Swaps the odd rows of the first operand with the even rows of the second."""
    width = 16 if "16" in op.name else 32

    def swap(waves: Subgroups, first: Array, second: Array) -> Value:
        odd, partner = waves.lane & width != 0, waves.lane ^ width
        if first.ndim == 2:
            odd = odd[:, None]
        return (
            np.where(odd, waves.read(second, partner), first),
            np.where(odd, second, waves.read(first, partner)),
        )

    return collective(swap)


def _dpp_source(control: int) -> Callable[[Array], Array]:
    """The lane that each lane reads, or -1."""
    step = control & 15
    sources: dict[int, Callable[[Array], Array]] = {
        0x100: lambda lane: np.where(lane % _ROW + step < _ROW, lane + step, -1),
        0x110: lambda lane: np.where(lane % _ROW >= step, lane - step, -1),
        0x120: lambda lane: lane & -_ROW | (lane - step) % _ROW,
        0x130: lambda lane: np.where(lane < 63, lane + 1, -1),
        0x134: lambda lane: (lane + 1) % 64,
        0x138: lambda lane: lane - 1,
        0x13C: lambda lane: (lane - 1) % 64,
        0x140: lambda lane: lane ^ 15,
        0x141: lambda lane: lane ^ 7,
        0x142: lambda lane: (lane & -_ROW) - 1,
        0x143: lambda lane: np.where(lane >= 32, 31, -1),
        0x150: lambda lane: lane & -_ROW | step,
        0x160: lambda lane: lane ^ step,
    }
    if control < 0x100:
        return lambda lane: _within_quad(lane, control)
    if source := sources.get(control) or sources.get(control - step):
        return source
    raise NotImplementedError(f"the control {control:#x}")


@rule("rocdl.update.dpp")
def _update_dpp(op: Op) -> Effect:
    source_of, zero_fills = _dpp_source(op.integer("dppCtrl")), bool(op.integer("boundCtrl"))
    row_mask, bank_mask = op.integer("rowMask"), op.integer("bankMask")

    def update(waves: Subgroups, old: Array, value: Array) -> Array:
        lane, source = waves.lane, source_of(waves.lane)
        enabled = row_mask >> lane // _ROW & bank_mask >> lane // 4 % 4 & 1 == 1
        valid = (source >= 0) & (waves.read(_ALL, source) == 1)
        missing = np.zeros_like(old) if zero_fills else old
        return np.where(enabled, np.where(valid, waves.read(value, source), missing), old)

    return collective(update)
