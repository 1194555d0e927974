"""Builders for common ops, at the current insertion point and location.

They stand in for the generated builders, which are slow to import and differ between hosts.
Where an `Operand` is a Python number, it takes the type of the value beside it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from lowerdeck import ir

Operand: TypeAlias = "ir.Value | int | float"
Values: TypeAlias = "Sequence[ir.Value]"

_INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_PREDICATES = (
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord",
    "ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true",
)  # fmt: skip


@contextmanager
def before(anchor: ir.Operation) -> Iterator[None]:
    """Builds before `anchor`, with its location."""
    with ir.InsertionPoint(anchor), anchor.location:
        yield


@contextmanager
def at_start(owner: ir.Operation) -> Iterator[None]:
    """Builds at the start of `owner`'s body, with its location."""
    with ir.InsertionPoint.at_block_begin(ir.body(owner)), owner.location:
        yield


def op(
    name: str,
    operands: Values = (),
    result_types: Sequence[ir.Type] = (),
    /,
    *,
    regions: int = 0,
    segments: Sequence[int] | None = None,
    **attributes: Any,
) -> ir.Operation:
    """Any op. Attributes go through `ir.to_attribute`, and None leaves one out.

    `segments` gives the operand count of each group, for ops with several variadic ones.
    """
    converted = {key: ir.to_attribute(item) for key, item in attributes.items() if item is not None}
    if segments is not None:
        converted["operandSegmentSizes"] = ir.DenseI32ArrayAttr.get(list(segments))
    created = ir.Operation.create(
        name, list(result_types), list(operands), converted, regions=regions
    )
    return created.operation


def value(name: str, operands: Values, result_type: ir.Type, /, **attributes: Any) -> ir.Value:
    """The result of an op that has one."""
    return op(name, operands, [result_type], **attributes).result


def index_type() -> ir.Type:
    return ir.IndexType.get()


def int_type(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def like(shape_of: ir.Type, element: ir.Type) -> ir.Type:
    """`element`, or a vector of it where `shape_of` is a vector."""
    is_vector = isinstance(shape_of, ir.VectorType)
    return ir.VectorType.get(shape_of.shape, element) if is_vector else element


def constant(number: int | float, type_: ir.Type | None = None) -> ir.Value:
    """A scalar or splat constant; an `index` by default."""
    type_ = index_type() if type_ is None else type_
    element = ir.element_type(type_)
    if isinstance(element, ir.FloatType):
        attribute = ir.FloatAttr.get(element, float(number))
    else:
        half = 1 << (ir.bit_width(element) - 1)
        attribute = ir.IntegerAttr.get(element, (int(number) + half) % (2 * half) - half)
    if isinstance(type_, ir.VectorType):
        attribute = ir.DenseElementsAttr.get_splat(type_, attribute)
    return value("arith.constant", [], type_, value=attribute)


def as_value(operand: Operand, type_: ir.Type | None = None) -> ir.Value:
    return constant(operand, type_) if isinstance(operand, int | float) else operand


def _same_type(lhs: Operand, rhs: Operand) -> list[ir.Value]:
    type_ = next((side.type for side in (lhs, rhs) if not isinstance(side, int | float)), None)
    return [as_value(lhs, type_), as_value(rhs, type_)]


def arith(name: str, lhs: Operand, rhs: Operand, /, **attributes: Any) -> ir.Value:
    """A binary op of the arith dialect: `arith("addi", x, 1)`."""
    operands = _same_type(lhs, rhs)
    return value(f"arith.{name}", operands, operands[0].type, **attributes)


def compare(predicate: str, lhs: Operand, rhs: Operand) -> ir.Value:
    """`arith.cmpi` or `arith.cmpf`, by the operands' type."""
    operands = _same_type(lhs, rhs)
    type_ = operands[0].type
    is_float = isinstance(ir.element_type(type_), ir.FloatType)
    name, known = ("cmpf", _FLOAT_PREDICATES) if is_float else ("cmpi", _INTEGER_PREDICATES)
    result_type = like(type_, int_type(1))
    return value(f"arith.{name}", operands, result_type, predicate=known.index(predicate))


def predicate(comparison: ir.Operation) -> str:
    """The name of the predicate of an `arith.cmpi` or `arith.cmpf`."""
    known = _FLOAT_PREDICATES if comparison.name == "arith.cmpf" else _INTEGER_PREDICATES
    return known[int(ir.attribute(comparison, "predicate"))]


def select(condition: ir.Value, if_true: Operand, if_false: Operand) -> ir.Value:
    operands = _same_type(if_true, if_false)
    return value("arith.select", [condition, *operands], operands[0].type)


def cast(name: str, source: ir.Value, type_: ir.Type) -> ir.Value:
    """`arith.<name>` to `type_`, or `source` itself if it has that type."""
    return source if source.type == type_ else value(f"arith.{name}", [source], type_)


def unsigned_index(number: ir.Value) -> ir.Value:
    return cast("index_castui", number, index_type())


def gpu_index(name: str, axis: str) -> ir.Value:
    """`gpu.thread_id`, `block_id`, `block_dim`, `grid_dim` or `global_id` along x, y or z."""
    return value(f"gpu.{name}", [], index_type(), dimension=ir.Attribute.parse(f"#gpu<dim {axis}>"))


def barrier() -> ir.Operation:
    return op("gpu.barrier")


def dim(memref: ir.Value, axis: int) -> ir.Value:
    return value("memref.dim", [memref, constant(axis)], index_type())


def load(memref: ir.Value, indices: Sequence[Operand]) -> ir.Value:
    return value("memref.load", [memref, *map(as_value, indices)], memref.type.element_type)


def store(stored: ir.Value, memref: ir.Value, indices: Sequence[Operand]) -> ir.Operation:
    return op("memref.store", [stored, memref, *map(as_value, indices)])


def extract(vector: ir.Value, position: int) -> ir.Value:
    """One element of a one-dimensional vector."""
    static_position = ir.DenseI64ArrayAttr.get([position])
    element = vector.type.element_type
    return value("vector.extract", [vector], element, static_position=static_position)


def from_elements(elements: Values) -> ir.Value:
    type_ = ir.VectorType.get([len(elements)], elements[0].type)
    return value("vector.from_elements", elements, type_)


def fill_region(
    region: ir.Region,
    argument_types: Sequence[ir.Type],
    fill: Callable[..., Values | None],
    terminator: str = "scf.yield",
) -> None:
    """Gives `region` a block. `fill` takes its arguments and returns what it yields."""
    locations = [ir.Location.current] * len(argument_types)
    block = ir.Block.create_at_start(region, list(argument_types), locations)
    with ir.InsertionPoint(block):
        op(terminator, fill(*block.arguments) or ())


def if_(
    condition: ir.Value,
    then: Callable[[], Values | None],
    otherwise: Callable[[], Values | None] | None = None,
    result_types: Sequence[ir.Type] = (),
) -> list[ir.Value]:
    branch = op("scf.if", [condition], result_types, regions=2)
    fill_region(branch.regions[0], [], then)
    if otherwise is not None:
        fill_region(branch.regions[1], [], otherwise)
    return list(branch.results)


def for_(
    start: Operand,
    stop: Operand,
    step: Operand,
    body: Callable[..., Values | None],
    carried: Values = (),
) -> list[ir.Value]:
    """`scf.for`. `body` takes the counter and the carried values, and returns the next ones."""
    bounds = _same_type(start, stop)
    counter_type = bounds[0].type
    types = [item.type for item in carried]
    loop = op("scf.for", [*bounds, as_value(step, counter_type), *carried], types, regions=1)
    fill_region(loop.regions[0], [counter_type, *types], body)
    return list(loop.results)
