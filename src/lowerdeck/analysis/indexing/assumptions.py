"""What a kernel may assume of its launch: its attributes, and its entry's preconditions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from math import lcm

from lowerdeck import ir
from lowerdeck.analysis.attributions import parameters
from lowerdeck.analysis.indexing.arithmetic import signed_range
from lowerdeck.analysis.indexing.forms import Atom, Form
from lowerdeck.analysis.kernel_spec import known_size, read_entry
from lowerdeck.runtime.spec import Precondition, Quantity

MAX_BLOCK = 1024
MAX_GRID = 2**31 - 1
"""No supported chip launches more along one axis."""

INDEX_RANGE = signed_range(64)


class Assumptions:
    """The forms of a kernel's ids and arguments. Their atoms have the quantity's name as kind.

    `extra` preconditions are taken to hold as well, to see what they would bring.
    """

    def __init__(self, kernel: ir.Operation, extra: Iterable[Precondition] = ()) -> None:
        self.parameters = {value: position for position, value in enumerate(parameters(kernel))}
        self._entry = read_entry(kernel)
        self._known = {"block": known_size(kernel, "block"), "grid": known_size(kernel, "grid")}
        self._stated = defaultdict[tuple[Quantity, int, int], list[Precondition]](list)
        self._forms: dict[tuple[str, int, int], Form] = {}
        for condition in (*self._entry.preconditions, *extra, *_from_attributes(kernel)):
            self._stated[condition.quantity, condition.argument, condition.axis].append(condition)

    def is_disjoint(self, memref: ir.Value) -> bool:
        """Whether `memref` is an argument whose written bytes no other pointer reaches."""
        stated = self._stated.get(("overlaps", self.parameters.get(memref, -1), 0), ())
        return any(condition.bound == 0 for condition in stated)

    def scalar(self, argument: ir.Value) -> Form:
        position = self.parameters[argument]
        from_end = len(self.parameters) - position
        if self._entry.takes_grid and from_end <= 6:
            return self._author("grid" if from_end > 3 else "block", -from_end % 3)
        bits = ir.bit_width(argument.type)
        return self._quantity("value", argument, 0, (0, 1) if bits == 1 else signed_range(bits))

    def descriptor(self, quantity: Quantity, argument: ir.Value, axis: int = 0) -> Form:
        """The dynamic offset, size or stride of a memref argument."""
        low, high = INDEX_RANGE
        low = 0 if quantity == "size" else low
        for largest in self._stated.get(("largest", self.parameters[argument], 0), ()):
            low, high, _ = _restrict(largest, low, high, 1)
        return self._quantity(quantity, argument, axis, (low, high))

    def base(self, argument: ir.Value, natural_alignment: int) -> Form:
        return self._quantity("base", argument, 0, (0, INDEX_RANGE[1]), natural_alignment)

    def thread_id(self, axis: int) -> Form:
        return self._id("thread_id", axis, self.block_dim(axis))

    def block_id(self, axis: int) -> Form:
        return self._id("block_id", axis, self.grid_dim(axis))

    def global_id(self, axis: int) -> Form:
        key = ("global_id", 0, axis)
        if key not in self._forms:
            position = self.block_id(axis) * self.block_dim(axis) + self.thread_id(axis)
            self._forms[key] = position.within(0, self._extent(axis) - 1)
        return self._forms[key]

    def block_dim(self, axis: int) -> Form:
        if self._known["block"]:
            return Form.number(self._known["block"][axis])
        if not self._is_remapped():
            return self._author("block", axis)
        return self._atom("launched_block", 0, axis, 1, MAX_BLOCK)

    def grid_dim(self, axis: int) -> Form:
        if self._known["grid"]:
            return Form.number(self._known["grid"][axis])
        if not self._is_remapped():
            return self._author("grid", axis)
        most = min(MAX_GRID, self._extent(axis) // self.block_dim(axis).low)
        return self._atom("launched_grid", 0, axis, 1, most)

    def _is_remapped(self) -> bool:
        entry = self._entry
        return {*entry.grid_divisor, *entry.block_divisor, *entry.packing} != {1}

    def _author_extent(self, axis: int) -> int:
        return self._bounds("extent", 0, axis, 1, MAX_GRID * MAX_BLOCK, 1)[1]

    def _extent(self, axis: int) -> int:
        """The most threads that are really launched along `axis`."""
        if not self._is_remapped():
            return self._author_extent(axis)
        merged = self._entry.grid_divisor[axis] * self._entry.block_divisor[axis]
        return self._author_extent(axis) // merged + 2 * MAX_BLOCK  # The grid is rounded up twice.

    def _author(self, quantity: Quantity, axis: int) -> Form:
        """The grid or the block as the author launched it."""
        most = MAX_BLOCK
        if quantity == "grid":
            block = self._author("block", axis) if self._is_remapped() else self.block_dim(axis)
            most = min(MAX_GRID, self._author_extent(axis) // block.low)
        return self._atom(quantity, 0, axis, *self._bounds(quantity, 0, axis, 1, most, 1))

    def _id(self, kind: str, axis: int, count: Form) -> Form:
        return self._atom(kind, 0, axis, 0, count.high - 1)

    def _quantity(
        self,
        quantity: Quantity,
        argument: ir.Value,
        axis: int,
        bounds: tuple[int, int],
        divisor: int = 1,
    ) -> Form:
        position = self.parameters[argument]
        known = self._bounds(quantity, position, axis, *bounds, divisor)
        return self._atom(quantity, position, axis, *known, origin=argument)

    def _bounds(
        self, quantity: Quantity, argument: int, axis: int, low: int, high: int, divisor: int
    ) -> tuple[int, int, int]:
        for condition in self._stated.get((quantity, argument, axis), ()):
            low, high, divisor = _restrict(condition, low, high, divisor)
        return -(-low // divisor) * divisor, high // divisor * divisor, divisor

    def _atom(
        self,
        kind: str,
        argument: int,
        axis: int,
        low: int,
        high: int,
        divisor: int = 1,
        origin: ir.Value | None = None,
    ) -> Form:
        key = (kind, argument, axis)
        if key not in self._forms:
            atom = Atom(low, high, divisor, kind, origin=origin, subject=(argument, axis))
            self._forms[key] = Form.of(atom)
        return self._forms[key]


def _restrict(condition: Precondition, low: int, high: int, divisor: int) -> tuple[int, int, int]:
    bound = condition.bound
    match condition.relation:
        case "multiple_of":
            return low, high, lcm(divisor, bound)
        case "equals":
            return bound, bound, divisor
        case "at_most":
            return low, min(high, bound), divisor
        case "at_least":
            return max(low, bound), high, divisor
        case "below":
            return max(low, 0), min(high, bound - 1), divisor
        case "pays_from":
            return low, high, divisor


def _from_attributes(kernel: ir.Operation) -> Iterable[Precondition]:
    for position, attributes in enumerate(ir.attribute(kernel, "arg_attrs", ())):
        if "llvm.align" in attributes:
            yield Precondition("base", "multiple_of", attributes["llvm.align"], position)
        if "llvm.noalias" in attributes:
            yield Precondition("overlaps", "equals", 0, position)
