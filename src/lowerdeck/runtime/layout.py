"""Chooses a kernel's entry and encodes its arguments.

Successive launches mostly differ in addresses and scalar values alone. A `Layout` settles all that
does not depend on those, so that a kernel can keep it and do little on each launch.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from lowerdeck.errors import LaunchError
from lowerdeck.runtime import arguments
from lowerdeck.runtime.device import Device, LaunchShape, Start
from lowerdeck.runtime.elements import get_element
from lowerdeck.runtime.memo import remember
from lowerdeck.runtime.spec import Entry, KernelSpec, Parameter, Precondition
from lowerdeck.runtime.tensor_map import TensorMapType
from lowerdeck.runtime.view import View
from lowerdeck.targets import Target

Values = Sequence[Any]
"""A `View` for each array, and the encoded bytes of each scalar."""

_UNSET = b""
_word = struct.Struct("<q").pack

_RELATIONS: dict[str, Callable[[int, int], bool]] = {
    "multiple_of": lambda quantity, bound: quantity % bound == 0,
    "equals": operator.eq,
    "at_most": operator.le,
    "at_least": operator.ge,
    "pays_from": operator.ge,
    "below": lambda quantity, bound: 0 <= quantity < bound,
}
_VARYING = frozenset({"address", "base", "overlaps", "value"})


@dataclass(frozen=True, slots=True)
class Choice:
    entry: Entry
    shape: LaunchShape
    trailing: list[bytes]
    """The arguments that the entry takes after the kernel's own."""
    alignments: list[tuple[int, int, int]] = field(default_factory=list)
    """Each array's address, plus the second number, must be a multiple of the third."""
    gaps: list[tuple[int, int, int, int]] = field(default_factory=list)
    """From one array's address to another's, the distance must not lie between these bounds."""
    conditions: list[Precondition] = field(default_factory=list)
    """On the values of scalars."""
    starts: dict[Device, Start] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Array:
    """An array argument. Its address is not part of it, and byte counts are relative to that."""

    view: View
    written: bool
    alignment: int
    base: int
    start: int
    stop: int
    after_pointers: list[bytes] | None
    """The rest of its descriptor; None where only a pointer is passed."""
    tensor_map: TensorMapType | None
    encodings: dict[tuple[int | None, int], bytes] = field(default_factory=dict)
    """Its tensor maps, by GPU and address. Making one takes longer than a launch."""

    def encode_tensor_map(self, address: int, device: Device) -> bytes:
        if known := self.encodings.get((device.ordinal, address)):
            return known
        assert self.tensor_map
        tensor_map = self.tensor_map.over(address, self.view.shape, self.view.strides)
        encoded = device.encode_tensor_map(tensor_map)
        return remember(self.encodings, (device.ordinal, address), encoded)


class Layout:
    def __init__(self, spec: KernelSpec, target: Target, shape: LaunchShape, values: Values):
        self.is_empty = 0 in shape.grid
        self._spec = spec
        self._shape = shape
        self._arrays: dict[int, _Array] = {}
        for index, (parameter, value) in enumerate(zip(spec.parameters, values, strict=True)):
            if arguments.takes_array(parameter):
                try:
                    self._arrays[index] = _describe(parameter, value, spec.bare_pointers)
                except LaunchError as error:
                    raise arguments.refusal(spec.name, parameter, error) from None
        *self._specialised, self._general = [
            self._choice(entry) for entry in spec.entries if self._may_take(entry, target)
        ]
        # Upstream's calling convention: a memref is two pointers, an offset, sizes and strides.
        self._template: list[bytes] = []
        self._slots: list[tuple[int, int, _Array | None]] = []
        for index in range(len(values)):
            array = self._arrays.get(index)
            self._slots.append((index, len(self._template), array))
            self._template.append(_UNSET)
            if array and array.after_pointers:
                self._template += (_UNSET, *array.after_pointers)

    def choose(self, values: Values) -> Choice:
        """The first entry whose preconditions hold. The last has none."""
        for choice in self._specialised:
            if self._allows(choice, values):
                return choice
        return self._general

    def encode(self, values: Values, device: Device) -> list[bytes]:
        encoded = self._template.copy()
        try:
            for index, slot, array in self._slots:
                value = values[index]
                if array is None:
                    encoded[slot] = value
                elif value.address % array.alignment:
                    raise arguments.misaligned(array.alignment)
                elif array.after_pointers:
                    encoded[slot] = encoded[slot + 1] = _word(value.address + array.base)
                elif array.tensor_map:
                    encoded[slot] = array.encode_tensor_map(value.address, device)
                else:
                    encoded[slot] = _word(value.address + array.base)
        except LaunchError as error:
            raise arguments.refusal(self._spec.name, self._spec.parameters[index], error) from None
        return encoded

    def _allows(self, choice: Choice, values: Values) -> bool:
        for index, shift, alignment in choice.alignments:
            if (values[index].address + shift) % alignment:
                return False
        for index, other, low, high in choice.gaps:
            if low < values[other].address - values[index].address < high:
                return False
        return not choice.conditions or all(self._holds(c, values) for c in choice.conditions)

    def _may_take(self, entry: Entry, target: Target) -> bool:
        grid, block, dynamic_bytes, cluster = self._shape
        return (
            entry.shared_bytes + dynamic_bytes <= target.max_shared_bytes
            and not (cluster and entry.remap(grid, block) != (grid, block))
            and all(self._holds(c, ()) for c in entry.preconditions if c.quantity not in _VARYING)
        )

    def _choice(self, entry: Entry) -> Choice:
        grid, block, dynamic_bytes, cluster = self._shape
        shape = LaunchShape(*entry.remap(grid, block), entry.shared_bytes + dynamic_bytes, cluster)
        choice = Choice(entry, shape, [*map(_word, grid + block)] * entry.takes_grid)
        for condition in entry.preconditions:
            match condition:
                case Precondition("address" | "base" as pointer, "multiple_of", bound, index):
                    shift = self._arrays[index].base if pointer == "base" else 0
                    choice.alignments.append((index, shift, bound))
                case Precondition("overlaps", "equals" | "at_most", 0, index):
                    choice.gaps.extend(self._gaps(index))
                case Precondition("value"):
                    choice.conditions.append(condition)
                case Precondition("address" | "base" | "overlaps"):
                    raise LaunchError(f"{entry.symbol!r} has the unknown precondition {condition}")
        return choice

    def _gaps(self, index: int) -> list[tuple[int, int, int, int]]:
        this = self._arrays[index]
        return [
            (index, other_index, this.start - other.stop, this.stop - other.start)
            for other_index, other in self._arrays.items()
            if other_index != index and (this.written or other.written)
        ]

    def _holds(self, condition: Precondition, values: Values) -> bool:
        return _RELATIONS[condition.relation](self._measure(condition, values), condition.bound)

    def _measure(self, condition: Precondition, values: Values) -> int:
        index, axis = condition.argument, condition.axis
        match condition.quantity:
            case "value":
                return int.from_bytes(values[index], "little", signed=True)
            case "offset":
                return self._arrays[index].view.offset
            case "size":
                return self._arrays[index].view.shape[axis]
            case "stride":
                return self._arrays[index].view.strides[axis]
            case "largest":
                view = self._arrays[index].view
                end = view.offset + self._arrays[index].stop // view.element_size
                numbers = (view.offset, end, *view.shape, *view.strides)
                return -1 if min(numbers) < 0 else max(numbers)
            case "grid":
                return self._shape.grid[axis]
            case "block":
                return self._shape.block[axis]
            case "extent":
                return self._shape.grid[axis] * self._shape.block[axis]
        assert condition.quantity == "threads"
        return math.prod(self._shape.grid + self._shape.block)


def _describe(parameter: Parameter, value: object, bare_pointers: bool) -> _Array:
    if parameter.in_workgroup_memory:
        raise LaunchError(
            "a launch cannot pass workgroup memory; allocate it in the kernel, "
            "or use gpu.dynamic_shared_memory"
        )
    after_pointers = tensor_map = None
    view = arguments.require_view(value)
    if parameter.written and not view.writable:
        raise LaunchError("the array is read-only, and the kernel may write it")
    if parameter.kind == "memref":
        view = arguments.fit_view(parameter, view)
        if not bare_pointers:
            after_pointers = [*map(_word, (view.offset, *view.shape, *view.strides))]
    else:
        view = view._replace(offset=0)
        if arguments.is_tensor_map(parameter):
            tensor_map = TensorMapType.parse(parameter.type)
            view = arguments.fit_elements(get_element(tensor_map.element), view)
    view = view._replace(address=0)
    base = -view.offset * view.element_size
    alignment = arguments.natural_alignment(view)
    return _Array(
        view, parameter.written, alignment, base, *view.span(), after_pointers, tensor_map
    )
