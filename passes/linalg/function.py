"""Replaces the linalg ops of one host function by launches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from lowerdeck import ir
from lowerdeck.analysis.aliases import VIEWS
from lowerdeck.ir import build
from lowerdeck.passes.codegen.kernel import SCHEDULE, free
from lowerdeck.passes.linalg import buffers, composites, defaults
from lowerdeck.passes.linalg.buffers import Sizes
from lowerdeck.passes.linalg.fusion import Fuser, Group
from lowerdeck.passes.linalg.generic import read_generic
from lowerdeck.passes.linalg.host_code import host_ops
from lowerdeck.passes.linalg.launch import launch
from lowerdeck.passes.linalg.nest import Nest
from lowerdeck.passes.linalg.products import isolate_factors
from lowerdeck.passes.linalg.schedules import Overrides
from lowerdeck.passes.linalg.site import Site

_READERS: dict[str, Callable[[ir.Operation, Sizes], list[Nest]]] = {
    "linalg.generic": read_generic,
    "linalg.softmax": composites.read_softmax,
    "linalg.pack": composites.read_pack,
    "linalg.unpack": composites.read_unpack,
}

_TOUCHES_NO_ELEMENT = (
    "arith.", "math.", "index.", "affine.apply", "affine.min", "affine.max", "cf.assert",
    "memref.dim", "memref.get_global", *buffers.ALLOCATIONS,
    *(VIEWS - {"memref.reshape"}),
)  # fmt: skip


def lower_function(function: ir.Operation, site: Site, overrides: Overrides) -> None:
    """The named ops of `function` must have been generalised."""
    linalg_ops = [op for op in host_ops(function) if op.name.startswith("linalg.")]
    sizes: dict[ir.Block, Sizes] = defaultdict(Sizes)
    nests = {op: _read(op, sizes[op.block]) for op in linalg_ops}
    readers = _private_buffers(function, nests)

    new_fuser = partial(
        Fuser, readers=readers, runs_well=partial(defaults.runs_well, target=site.target)
    )
    groups: list[Group] = []
    for block in sizes:
        groups += _group(block, nests, partial(new_fuser, sizes[block]))
    for group in groups:
        with ir.InsertionPoint(group.anchor), group.nest.location:
            launch(group.nest, site, overrides)
    for group in groups:
        for dealloc in reversed(group.frees):
            if dealloc.is_before_in_block(group.anchor):
                dealloc.move_after(group.anchor)
    for op in linalg_ops:
        op.erase()
    _erase_unused(readers)


def _read(op: ir.Operation, sizes: Sizes) -> list[Nest]:
    if op.name not in _READERS:
        raise ir.error(op, f"{op.name} has no indexing maps to make a kernel from: decompose it")
    if len(op.results):
        raise ir.error(op, f"{op.name} works on tensors: run bufferize-linalg first")
    for value in (value for inner in ir.walk(op) for value in (*inner.operands, *inner.results)):
        if not _is_supported(element := ir.element_type(value.type)):
            raise ir.error(op, f"a kernel cannot compute with {element}")
    with build.before(op):
        nests = [part for nest in _READERS[op.name](op, sizes) for part in isolate_factors(nest)]
    with ir.InsertionPoint.after(op), op.location:
        for helper in nests[:-1]:  # Each hands one temporary to those after it.
            free(helper.targets[0].buffer)
    if SCHEDULE in op.attributes:
        nests[-1] = replace(nests[-1], requests=(op,))
    return nests


def _is_supported(type_: ir.Type) -> bool:
    if isinstance(type_, ir.ComplexType | ir.VectorType):
        return _is_supported(type_.element_type)
    if isinstance(type_, ir.FloatType):
        return bool(type_.width <= 64)
    return isinstance(type_, ir.IntegerType | ir.IndexType)


def _private_buffers(
    function: ir.Operation, nests: Mapping[ir.Operation, list[Nest]]
) -> dict[ir.Value, set[Nest]]:
    """The allocations that nothing but nests looks into, with the nests that read each."""

    def is_harmless(user: ir.Operation) -> bool:
        in_nest = user in nests or ir.ancestor(user, "linalg.generic") in nests
        return in_nest or user.name == "gpu.dealloc"

    allocations = [op for op in host_ops(function) if op.name == "gpu.alloc"]
    readers: dict[ir.Value, set[Nest]] = {
        op.result: set()
        for op in allocations
        if len(op.results) == 1 and all(map(is_harmless, ir.users(op.result)))
    }
    for nest in (nest for group in nests.values() for nest in group):
        for buffer in nest.reads & readers.keys():
            readers[buffer].add(nest)
    return readers


def _group(
    block: ir.Block, nests: Mapping[ir.Operation, list[Nest]], new_fuser: Callable[[], Fuser]
) -> list[Group]:
    fusers = [new_fuser()]
    for op in ir.ops_in(block):
        if op in nests:
            for nest in nests[op]:
                fusers[-1].add(nest, op)
        elif op.name == "gpu.dealloc" and not len(op.results):
            fusers[-1].add_free(op)
        elif fusers[-1].groups and not op.name.startswith(_TOUCHES_NO_ELEMENT):
            fusers.append(new_fuser())
    return [group for fuser in fusers for group in fuser.groups]


def _erase_unused(allocations: Iterable[ir.Value]) -> None:
    """Fusion leaves some temporaries with no use but their deallocation."""
    for buffer in list(allocations):
        users = ir.users(buffer)
        if all(user.name == "gpu.dealloc" and not len(user.results) for user in users):
            for op in [*users, buffer.owner.operation]:
                op.erase()
