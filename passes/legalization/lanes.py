"""Moving values of any type between the lanes of a subgroup."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.legalization.elementwise import (
    element_bits,
    flatten,
    from_bits,
    is_vector,
    per_element,
    resize,
    shaped_like,
    to_bits,
)
from lowerdeck.passes.legalization.vendors import Vendor

WORD_BITS = 32


def read_lane(vendor: Vendor, value: ir.Value, lane: ir.Value, members: ir.Value) -> ir.Value:
    return _by_words(value, lambda word: vendor.read_lane(word, lane, members))


def read_partner(vendor: Vendor, value: ir.Value, distance: int, members: ir.Value) -> ir.Value:
    return _by_words(value, lambda word: vendor.read_partner(word, distance, members))


def all_lanes(vendor: Vendor) -> ir.Value:
    return build.constant(-1, vendor.members_type)


def first_lanes(vendor: Vendor, count: ir.Value) -> ir.Value:
    """The members from lane 0 up to `count`, which is between 1 and the subgroup size."""
    size = vendor.target.subgroup_size
    return build.arith("shrui", all_lanes(vendor), resize(build.arith("subi", size, count), size))


def lowest_lane(members: ir.Value) -> ir.Value:
    return resize(build.value("math.cttz", [members], members.type), WORD_BITS)


def _by_words(value: ir.Value, move: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """Applies `move` to each word of `value`. Narrow elements share a word where they fill it."""
    bits = to_bits(flatten(value))
    total = ir.bit_width(bits.type)
    if is_vector(bits) and element_bits(bits) in (8, 16) and total % WORD_BITS == 0:
        words = ir.VectorType.get([total // WORD_BITS], build.int_type(WORD_BITS))
        moved_words = per_element(move, build.value("vector.bitcast", [bits], words))
        moved = build.value("vector.bitcast", [moved_words], bits.type)
    else:
        moved = per_element(lambda integer: _move_integer(integer, move), bits)
    return shaped_like(from_bits(moved, ir.element_type(value.type)), value.type)


def _move_integer(integer: ir.Value, move: Callable[[ir.Value], ir.Value]) -> ir.Value:
    width = ir.bit_width(integer.type)
    parts = [resize(move(resize(integer, WORD_BITS)), width)]
    for shift in range(WORD_BITS, width, WORD_BITS):
        word = resize(build.arith("shrui", integer, shift), WORD_BITS)
        parts.append(build.arith("shli", resize(move(word), width), shift))
    return reduce(lambda low, high: build.arith("ori", low, high), parts)
