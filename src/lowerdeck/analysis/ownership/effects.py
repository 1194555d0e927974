"""What each op without control flow does to buffers."""

from __future__ import annotations

from dataclasses import replace

from lowerdeck import ir
from lowerdeck.analysis.memory_spaces import is_private
from lowerdeck.analysis.ownership.conditions import NEVER, any_of
from lowerdeck.analysis.ownership.copies import Copies
from lowerdeck.analysis.ownership.model import (
    Abstract,
    Owner,
    Reference,
    is_buffer,
)
from lowerdeck.analysis.ownership.scalars import same_buffer
from lowerdeck.analysis.ownership.sparse import (
    is_fused_away,
    is_sparse,
    needs_generated_code,
    sparse_encoding,
)
from lowerdeck.analysis.ownership.state import State

FREES = frozenset({"memref.dealloc", "gpu.dealloc", "bufferization.dealloc_tensor"})

# An op of these dialects only reads or writes its operands, unless a table below names it.
_KNOWN_DIALECTS = frozenset({
    "affine", "amdgpu", "arith", "bufferization", "cf", "complex", "gpu", "index", "linalg", "math",
    "memref", "nvgpu", "scf", "shape", "sparse_tensor", "tensor", "tosa", "ub", "vector",
})  # fmt: skip
_MEMREF_ALLOCATIONS = frozenset(
    {"bufferization.clone", "gpu.alloc", "memref.alloc", "memref.realloc"}
)
_NOT_ON_THE_HEAP = frozenset({"arith.constant", "memref.alloca", "memref.get_global"})
_SHAPE_QUERIES = frozenset({"memref.dim", "memref.rank", "tensor.dim", "tensor.rank"})
_STORES = frozenset({"memref.store", "affine.store"})
_LOADS = frozenset({"memref.load", "affine.load", "ub.poison"})
_TENSOR_RESHAPES = frozenset({"tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape"})
_TENSOR_CASTS = frozenset({"tensor.cast", "sparse_tensor.convert"})
_WHOLE_VIEWS = _TENSOR_RESHAPES | _TENSOR_CASTS | {
    "bufferization.to_buffer", "bufferization.to_memref", "bufferization.to_tensor",
    "memref.assume_alignment", "memref.cast", "memref.collapse_shape", "memref.expand_shape",
    "memref.extract_strided_metadata", "memref.reshape", "sparse_tensor.reinterpret_map",
}  # fmt: skip
_SLICES = frozenset({"memref.subview", "tensor.extract_slice"})
# Their tensors get storage, if any, from whichever pass later turns them into linalg.
_VALUE_DIALECTS = ("arith.", "complex.", "math.", "shape.", "tosa.")
_DESTINATIONS = {
    "bufferization.materialize_in_destination": 1,
    "linalg.pack": 1,
    "linalg.unpack": 1,
    "sparse_tensor.compress": 4,
    "sparse_tensor.insert": 1,
    "sparse_tensor.load": 0,
    "sparse_tensor.push_back": 1,
    "sparse_tensor.reorder_coo": 0,
    "tensor.insert": 1,
    "tensor.insert_slice": 1,
    "tensor.pack": 1,
    "tensor.scatter": 1,
    "tensor.unpack": 1,
    "vector.transfer_write": 1,
}


def is_known(op: ir.Operation) -> bool:
    return op.name.partition(".")[0] in _KNOWN_DIALECTS


class Effects:
    def __init__(self, state: State, copies: Copies | None) -> None:
        self._state = state
        self._copies = copies

    def apply(self, op: ir.Operation, operands: list[Abstract]) -> list[Abstract]:
        """Records what `op` does, and gives its results."""
        state, name = self._state, op.name
        if name == "bufferization.dealloc":
            return self._conditional_dealloc(op)
        if name in FREES or name == "memref.realloc":
            freed = next(operand for operand in op.operands if is_buffer(operand.type))
            self._free(freed, op)
        elif not (name in _SHAPE_QUERIES or _is_view(op)):
            for operand in operands[:-1] if is_fused_away(op) else operands:
                if isinstance(operand, Reference):
                    state.use(operand, op)
        if name in _STORES and isinstance(operands[0], Reference):
            state.store(operands[0])
        if not is_known(op):
            for operand in operands:
                state.doubt(operand, op, f"'{name}' may keep it or free it")
        return [
            self._buffer_result(op, number) if is_buffer(type_) else state.unknown(type_, op)
            for number, type_ in enumerate(op.results.types)
        ]

    def forwarded(self, op: ir.Operation, number: int) -> Abstract:
        """The operand as `op` gets it: a new allocation, if bufferization copies it."""
        state = self._state
        operand = state[op.operands[number]]
        if isinstance(operand, Reference) and self._is_copied(op, number):
            state.use(operand, op)
            return Reference.to(state.allocate(op))
        return operand

    def overwritten(self, op: ir.Operation, number: int) -> Abstract:
        """A destination operand, after the write."""
        state, value = self._state, op.operands[number]
        destination = self.forwarded(op, number)
        if isinstance(destination, Reference):
            if self._copies is None and ir.is_tensor(value.type) and self._is_shared(value):
                reason = "bufferization may or may not copy it here"
                state.doubt(destination, op, reason)
                destination = Reference.to(state.allocate(op))
                state.doubt(destination, op, reason)
            state.use(destination, op)
            state.update(destination, op)
        return destination

    def _is_shared(self, tensor: ir.Value) -> bool:
        readers = [user for user in ir.users(tensor) if user.name not in FREES | _SHAPE_QUERIES]
        owners = {allocation.owner for allocation in self._state.reference(tensor).targets}
        return len(readers) > 1 or Owner.NOBODY in owners

    def _free(self, buffer: ir.Value, op: ir.Operation) -> None:
        if not _is_kernel_memory(buffer.type):
            state = self._state
            state.free(buffer, state.reference(buffer), op, on_device=op.name == "gpu.dealloc")

    def _buffer_result(self, op: ir.Operation, number: int) -> Abstract:
        state, name, result = self._state, op.name, op.results[number]
        if name in _NOT_ON_THE_HEAP:
            return Reference.to(state.allocate(op, Owner.NOBODY))
        if name == "sparse_tensor.assemble":
            return self._assembled(op)
        if (
            not is_known(op)
            or name in _LOADS
            or is_fused_away(op)
            or _is_kernel_memory(result.type)
        ):
            return state.unknown(result.type, op)
        if (destination := _destination(op, number)) is not None:
            return self.overwritten(op, destination)
        if name.startswith(_VALUE_DIALECTS):
            return state.unknown(result.type, op)
        if name in _MEMREF_ALLOCATIONS or (ir.is_tensor(result.type) and not _is_view(op)):
            allocation = state.allocate(op)
            allocation.on_device = name == "gpu.alloc"
            allocation.is_async = allocation.on_device and len(op.results) > 1
            return Reference.to(allocation)
        return self._view(op, result)

    def _view(self, op: ir.Operation, result: ir.Value) -> Abstract:
        state = self._state
        if not (len(op.operands) and is_buffer(op.operands[0].type)):
            return state.unknown(result.type, op)
        source = state.reference(op.operands[0])
        if self._is_copied(op, 0) and not is_sparse(op.operands[0]):
            state.use(source, op)
            copy = state.allocate(op)
            copy.has_storage = False
            return Reference.to(copy)
        return source if op.name in _WHOLE_VIEWS else replace(source, is_slice=True)

    def _is_copied(self, op: ir.Operation, number: int) -> bool:
        return self._copies is not None and (op, number) in self._copies

    def _assembled(self, op: ir.Operation) -> Reference:
        """The runtime library copies the parts; generated code uses them where they are."""
        state = self._state
        copied = NEVER if needs_generated_code(op.result) else state.has_runtime_library
        copy = state.allocate(op)
        copy.created &= copied
        targets = {copy: copied}
        for part in op.operands:
            for allocation, paths in state.reference(part).targets.items():
                targets[allocation] = targets.get(allocation, NEVER) | (paths - copied)
        state.decide(copied, op, "the sparse runtime library is in use, and copies the parts")
        return Reference(targets)

    def _conditional_dealloc(self, op: ir.Operation) -> list[Abstract]:
        """Frees each memref whose flag is set, unless it is retained or listed twice."""
        state, operands = self._state, list(op.operands)
        count = (len(operands) - len(op.results)) // 2
        listed = [
            (memref, state.reference(memref), state.condition(flag))
            for memref, flag in zip(operands[:count], operands[count:], strict=False)
        ]
        retained = [state.reference(memref) for memref in operands[2 * count :]]
        kept = [(reference, state.path) for reference in retained]
        for memref, reference, flag in listed:
            spared = any_of(same_buffer(state, reference, other) & on for other, on in kept)
            with state.only_on(flag - spared):
                self._free(memref, op)
            kept.append((reference, flag))
        return [
            any_of(same_buffer(state, reference, other) & flag for _, other, flag in listed)
            for reference in retained
        ]


def _is_view(op: ir.Operation) -> bool:
    """Whether the result is the first operand's memory, which the op does not access."""
    name = op.name
    if name in _TENSOR_RESHAPES:
        return not (is_sparse(op.operands[0]) or is_sparse(op.result))
    if name in _TENSOR_CASTS:
        source, result = op.operands[0].type, op.result.type
        same_layout = sparse_encoding(source) == sparse_encoding(result)
        return bool(same_layout and source.element_type == result.element_type)
    if name == "tensor.pad":
        return is_sparse(op.result)
    return name in _WHOLE_VIEWS or name in _SLICES


def _destination(op: ir.Operation, result: int) -> int | None:
    """The operand that a result of a destination-passing op is written into."""
    name = op.name
    if name in _DESTINATIONS:
        return _DESTINATIONS[name]
    if name == "sparse_tensor.disassemble":
        return result + 1 if result + 1 < len(op.operands) else None
    if name.startswith("linalg.") or name == "scf.forall":
        return len(op.operands) - len(op.results) + result
    return None


def _is_kernel_memory(type_: ir.Type) -> bool:
    """Workgroup and private memory end with the kernel."""
    return ir.is_workgroup_memory(type_) or is_private(type_)
