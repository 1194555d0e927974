"""Vector accesses that LLVM has no instruction for, or would lay out unlike scalar ones."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, product
from math import prod

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import element_bytes
from lowerdeck.ir import build, memrefs
from lowerdeck.passes.legalization.elementwise import assemble, elements, extract, insert
from lowerdeck.passes.legalization.rules import Replacement, Rule

_add = partial(build.arith, "addi")

_DENSE = ("vector.expandload", "vector.compressstore")


@dataclass(frozen=True)
class _Access:
    """A load or a store, masked or not, of `type` at `indices`."""

    memref: ir.Value
    indices: Sequence[ir.Value]
    type: ir.VectorType
    stores: bool
    data: ir.Value | None = None
    """What is stored, or what a masked load gives where its mask is off."""
    mask: ir.Value | None = None
    is_dense: bool = False
    """Whether the elements that are masked off take no place in memory."""
    offsets: ir.Value | None = None
    """Where each element of a gather or scatter lies, along the last dimension."""

    @classmethod
    def of(cls, op: ir.Operation) -> _Access:
        operands = list(op.operands)
        if op.name == "vector.load":
            return cls(operands[0], operands[1:], op.result.type, stores=False)
        if op.name == "vector.store":
            return cls(operands[1], operands[2:], operands[0].type, True, operands[0])
        memref, *indices, mask, data = operands
        stores, is_dense = op.name.endswith("store"), op.name in _DENSE
        return cls(memref, indices, data.type, stores, data, mask, is_dense=is_dense)

    @property
    def is_packed(self) -> bool:
        """LLVM packs the elements of a vector, while a memref gives each whole bytes."""
        element = self.type.element_type
        return ir.bit_width(element) != 8 * element_bytes(element)

    def lower(self) -> ir.Value | None:
        if self.offsets is not None:
            return self._by_elements()
        if self.type.rank > 1:
            return self._by_rows()
        is_whole = self.type.rank == 1 and not (self.is_packed or self.is_dense)
        return self._whole() if is_whole else self._by_elements()

    def _at(self, position: Sequence[int]) -> list[ir.Value]:
        steps = [0] * (len(self.indices) - len(position)) + list(position)
        pairs = zip(self.indices, steps[len(steps) - len(self.indices) :], strict=True)
        return [build.arith("addi", index, step) if step else index for index, step in pairs]

    def _whole(self) -> ir.Value | None:
        place = [self.memref, *self.indices]
        if self.mask is not None:
            name, operands = "vector.masked", [*place, self.mask, self.data]
        else:
            name, operands = "vector.", [self.data, *place] if self.stores else place
        if self.stores:
            build.op(f"{name}store", operands)
            return None
        return build.value(f"{name}load", operands, self.type)

    def _by_rows(self) -> ir.Value | None:
        *outer, length = self.type.shape
        result = None if self.stores else build.value("ub.poison", [], self.type)
        for position in product(*map(range, outer)):
            row = replace(
                self,
                indices=self._at([*position, 0]),
                type=ir.VectorType.get([length], self.type.element_type),
                data=None if self.data is None else extract(self.data, position),
                mask=None if self.mask is None else extract(self.mask, position),
            ).lower()
            result = None if row is None else insert(row, result, position)
        return result

    def _by_elements(self) -> ir.Value | None:
        count = prod(self.type.shape)
        data, masks = ([None] * count if v is None else elements(v) for v in (self.data, self.mask))
        scalars = list(map(self._element, self._places(masks), data, masks))
        return None if self.stores else assemble([loaded for [loaded] in scalars], self.type)

    def _places(self, masks: Sequence[ir.Value | None]) -> list[list[ir.Value]]:
        if self.offsets is None and not self.is_dense:
            return [self._at([at]) for at in range(len(masks))]
        *outer, first = self.indices
        if self.offsets is None:
            steps = (build.cast("index_castui", is_on, first.type) for is_on in masks[:-1])
            return [[*outer, at] for at in accumulate(steps, _add, initial=first)]
        offsets = (build.cast("index_cast", item, first.type) for item in elements(self.offsets))
        return [[*outer, _add(first, offset)] for offset in offsets]

    def _element(
        self, indices: list[ir.Value], data: ir.Value | None, mask: ir.Value | None
    ) -> list[ir.Value]:
        memref = self.memref
        if self.offsets is not None and len(indices) > 1:  # An offset may lead to another row.
            memref, indices = memrefs.strided_view(memref, indices, [], []), []

        def access() -> list[ir.Value]:
            if self.stores:
                return list(build.store(data, memref, indices).results)
            return [build.load(memref, indices)]

        if mask is None:
            return access()
        if self.stores:
            return build.if_(mask, access)
        return build.if_(mask, access, lambda: [data], [self.type.element_type])


def _replacement(access: _Access) -> Replacement:
    loaded = access.lower()
    return [] if loaded is None else loaded


def _vector_access(op: ir.Operation) -> Replacement:
    access = _Access.of(op)
    if access.memref.type.element_type == access.type:
        if access.stores:
            return list(build.store(access.data, access.memref, access.indices).results)
        return build.load(access.memref, access.indices)
    return _replacement(access) if access.type.rank != 1 or access.is_packed else None


def _indexed_access(op: ir.Operation) -> Replacement:
    """The conversion takes one dimension, packs narrow elements and refuses a stride."""
    memref, *indices, offsets, mask, data = op.operands
    stores = op.name == "vector.scatter"
    return _replacement(_Access(memref, indices, data.type, stores, data, mask, offsets=offsets))


def _scalar_transfer(op: ir.Operation) -> Replacement:
    """MLIR's patterns leave a transfer without dimensions on a strided memref."""
    stores, operands = op.name == "vector.transfer_write", list(op.operands)
    data = operands.pop(0) if stores else None
    type_ = op.result.type if data is None else data.type
    memref, *indices = operands[: 1 + operands[0].type.rank]
    return None if type_.rank else _replacement(_Access(memref, indices, type_, stores, data))


def bypass_type_cast(cast: ir.Operation) -> None:
    """The cast memref would claim a vector's alignment and padding, which the data lacks."""
    [source], type_ = cast.operands, cast.result.type.element_type
    if isinstance(source.type.element_type, ir.VectorType):
        return
    for user in ir.users(cast.result):
        if user.name in ("memref.load", "memref.store"):
            with build.before(user):
                origin = [build.constant(0)] * source.type.rank
                stored = user.operands[0] if user.name == "memref.store" else None
                loaded = _Access(source, origin, type_, stored is not None, stored).lower()
            if loaded is not None:
                user.result.replace_all_uses_with(loaded)
            user.erase()
    if not ir.users(cast.result):
        cast.erase()


RULES: Mapping[str, Rule] = {
    "vector.load": _vector_access,
    "vector.store": _vector_access,
    "vector.maskedload": _vector_access,
    "vector.maskedstore": _vector_access,
    **dict.fromkeys(_DENSE, _vector_access),
    "vector.gather": _indexed_access,
    "vector.scatter": _indexed_access,
    "vector.transfer_read": _scalar_transfer,
    "vector.transfer_write": _scalar_transfer,
}
