"""What each of nvgpu's mbarrier, TMA and warpgroup ops becomes."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.analysis.memory_spaces import workgroup_space
from lowerdeck.ir import build, llvm
from lowerdeck.passes.codegen.addresses import address_of, all_of, when
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.hopper import asynchronous, wgmma
from lowerdeck.passes.hopper.asynchronous import word
from lowerdeck.passes.hopper.kinds import type_kind
from lowerdeck.runtime import tensor_map
from lowerdeck.targets import Feature


class Site(NamedTuple):
    """An op whose operands have their lowered types already, and the types that it had."""

    op: ir.Operation
    operand_types: Sequence[ir.Type]
    result_types: Sequence[ir.Type]

    def groups(self) -> list[list[ir.Value]]:
        """The operands, by the op's declared groups."""
        operands = iter(self.op.operands)
        sizes = ir.attribute(self.op, "operandSegmentSizes")
        return [[next(operands) for _ in range(size)] for size in sizes]


class Rule(NamedTuple):
    needs: Feature
    lower: Callable[[Site], ir.Value | None]
    """Builds the replacement, and returns its result if the op has one."""


RULES: dict[str, Rule] = {}


def lowered_type(type_: ir.Type) -> ir.Type | None:
    """What stands for one of nvgpu's types; None for any other type."""
    match type_kind(type_):
        case "mbarrier.group":
            return build.index_type()
        case "mbarrier.token" | "warpgroup.descriptor":
            return build.int_type(64)
        case "tensormap.descriptor":
            return ir.Type.parse("!llvm.ptr")
        case "warpgroup.accumulator":
            rows, columns = _parameter(type_).shape
            parts = [str(wgmma.sums_type(columns))] * (rows // wgmma.ROWS)
            return ir.Type.parse(f"!llvm.struct<({', '.join(parts)})>")
    return None


def tensor_map_type(where: ir.Operation, type_: ir.Type) -> tensor_map.TensorMapType:
    try:
        return tensor_map.TensorMapType.parse(str(type_))
    except ValueError as failure:
        raise ir.error(where, str(failure)) from None


def _parameter(type_: ir.Type) -> ir.Type:
    """The one parameter of a warpgroup descriptor or accumulator."""
    return ir.Type.parse(str(type_).partition(" = ")[2].removesuffix(">"))


def _rule(name: str, needs: Feature) -> Callable[[Callable[[Site], ir.Value | None]], None]:
    def register(lower: Callable[[Site], ir.Value | None]) -> None:
        RULES[f"nvgpu.{name}"] = Rule(needs, lower)

    return register


def _guarded(predicate: Sequence[ir.Value], emit: Callable[[], None]) -> None:
    """`predicate` is an op's optional last operand."""
    when(all_of(predicate), emit)


def _barrier(group: ir.Value, number: ir.Value) -> Index:
    return Index(group) + Index(number) * asynchronous.MBARRIER_BYTES


def _aligned_address(site: Site, tile: ir.Value, map_type: ir.Type) -> Index:
    """The address of `tile`, having asked the planner to place its buffer as TMA needs."""
    swizzled = tensor_map_type(site.op, map_type).swizzle
    alignment = asynchronous.SWIZZLE_ALIGNMENT if swizzled else asynchronous.COPY_ALIGNMENT
    for buffer in origins(tile):
        source = ir.defining_op(buffer)
        where = (
            ir.InsertionPoint.at_block_begin(buffer.owner)
            if source is None
            else ir.InsertionPoint.after(source)
        )
        with where:
            amount = ir.IntegerAttr.get(build.int_type(32), alignment)
            assumed = build.op("memref.assume_alignment", [buffer], [buffer.type], alignment=amount)
        buffer.replace_all_uses_except(assumed.result, assumed)
        tile = assumed.result if tile == buffer else tile
    return address_of(tile)


@_rule("mbarrier.create", "mbarrier")
def _create(site: Site) -> ir.Value:
    stated = re.search(r"num_barriers = (\d+)", str(site.result_types[0]))
    count = int(stated[1]) if stated else 1
    type_ = ir.MemRefType.get([count], build.int_type(64), memory_space=workgroup_space())
    with ir.InsertionPoint.at_block_begin(ir.body(ir.ancestor(site.op, *ir.FUNCTIONS))):
        return address_of(build.value("memref.alloc", [], type_, segments=(0, 0))).value


@_rule("mbarrier.get", "mbarrier")
def _get(site: Site) -> ir.Value:
    return word(_barrier(*site.op.operands), site.result_types[0].width)


@_rule("mbarrier.init", "mbarrier")
def _initialize(site: Site) -> None:
    group, count, number, *predicate = site.op.operands
    _guarded(predicate, lambda: asynchronous.initialize(_barrier(group, number), count))


@_rule("mbarrier.arrive", "mbarrier")
def _arrive(site: Site) -> ir.Value:
    return asynchronous.arrive(_barrier(*site.op.operands))


@_rule("mbarrier.arrive.nocomplete", "mbarrier")
def _arrive_without_completing(site: Site) -> ir.Value:
    group, number, count = site.op.operands
    return asynchronous.arrive_without_completing(_barrier(group, number), count)


@_rule("mbarrier.test.wait", "mbarrier")
def _test(site: Site) -> ir.Value:
    group, token, number = site.op.operands
    return asynchronous.has_completed(_barrier(group, number), token)


@_rule("mbarrier.arrive.expect_tx", "tma")
def _arrive_expecting(site: Site) -> None:
    group, size, number, *predicate = site.op.operands
    _guarded(predicate, lambda: asynchronous.arrive_expecting(_barrier(group, number), size))


@_rule("mbarrier.try_wait.parity", "tma")
def _wait(site: Site) -> None:
    group, parity, ticks, number = site.op.operands
    asynchronous.wait(_barrier(group, number), parity, ticks)


@_rule("tma.create.descriptor", "tma")
def _create_tensor_map(site: Site) -> None:
    raise ir.error(site.op, "a tensor map is made in host code, and passed to the kernel")


@_rule("tma.prefetch.descriptor", "tma")
def _prefetch(site: Site) -> None:
    descriptor, *predicate = site.op.operands

    def prefetch() -> None:
        build.op("nvvm.prefetch", [descriptor], tensormap=ir.UnitAttr.get())

    _guarded(predicate, prefetch)


@_rule("tma.fence.descriptor", "tma")
def _fence(site: Site) -> None:
    """A tensor map is a constant parameter here, so no write to it needs ordering."""


@_rule("tma.async.load", "tma")
def _load(site: Site) -> None:
    [tile], [group], [descriptor], coordinates, [number], mask, predicate = site.groups()
    address = _aligned_address(site, tile, site.operand_types[2])
    barrier = _barrier(group, number)
    _guarded(
        predicate, lambda: asynchronous.load_box(address, descriptor, coordinates, barrier, *mask)
    )


@_rule("tma.async.store", "tma")
def _store(site: Site) -> None:
    [tile], [descriptor], coordinates, predicate = site.groups()
    address = _aligned_address(site, tile, site.operand_types[1])
    _guarded(predicate, lambda: asynchronous.store_box(address, descriptor, coordinates))


@_rule("warpgroup.generate.descriptor", "wgmma")
def _describe(site: Site) -> ir.Value:
    map_type = site.operand_types[1]
    address = _aligned_address(site, site.op.operands[0], map_type)
    return wgmma.describe(address, panel_rows=tensor_map_type(site.op, map_type).box[0])


@_rule("warpgroup.mma.init.accumulator", "wgmma")
def _zero(site: Site) -> ir.Value:
    _result_shape(site, site.result_types[0])
    return wgmma.zeros(site.op.result.type)


@_rule("warpgroup.mma", "wgmma")
def _multiply(site: Site) -> ir.Value:
    rows, columns = _result_shape(site, site.result_types[0])
    lhs, rhs, sums = site.op.operands
    lhs_tile, rhs_tile = map(_parameter, site.operand_types[:2])
    depth, flags = lhs_tile.shape[1], site.op.attributes
    matrices = (
        wgmma.Matrix(lhs, lhs_tile.element_type, rows, depth, "transposeA" in flags),
        wgmma.Matrix(rhs, rhs_tile.element_type, columns, depth, "transposeB" in flags),
    )
    for matrix in matrices:
        if reason := matrix.obstacle():
            raise ir.error(site.op, reason)
    parts = wgmma.multiply(*matrices, _parts(sums, rows, columns))
    wgmma.wait(ir.attribute(site.op, "waitGroup", 1))
    for number, part in enumerate(parts):
        position = ir.DenseI64ArrayAttr.get([number])
        sums = build.value("llvm.insertvalue", [sums, part], sums.type, position=position)
    return sums


@_rule("warpgroup.mma.store", "wgmma")
def _store_sums(site: Site) -> None:
    rows, columns = _result_shape(site, site.operand_types[0])
    sums, destination = site.op.operands
    x, y, z = (Index(build.gpu_index("thread_id", axis)) for axis in "xyz")
    width, height = (build.gpu_index("block_dim", axis) for axis in "xy")
    thread = ((z * height + y) * width + x) % wgmma.THREADS
    row, column = wgmma.first_result(thread % 32)
    row += thread // 32 * 16
    for number, part in enumerate(_parts(sums, rows, columns)):
        for register, value in enumerate(wgmma.finish(part, columns)):
            down, across = wgmma.result_offset(register)
            indices = (row + (number * wgmma.ROWS + down), column + across)
            build.store(value, destination, [index.raw for index in indices])


def _result_shape(site: Site, accumulator: ir.Type) -> tuple[int, int]:
    result = _parameter(accumulator)
    if not isinstance(result.element_type, ir.F32Type):
        raise ir.error(site.op, f"warpgroups accumulate in f32, not in {result.element_type}")
    rows, columns = result.shape
    return rows, columns


def _parts(sums: ir.Value, rows: int, columns: int) -> list[ir.Value]:
    type_ = wgmma.sums_type(columns)
    return [llvm.field(sums, [number], type_) for number in range(rows // wgmma.ROWS)]
