"""Reads a `linalg.generic` on buffers as a loop nest."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from lowerdeck import ir
from lowerdeck.analysis.aliases import origins
from lowerdeck.ir import build
from lowerdeck.passes.codegen.index import Index, product
from lowerdeck.passes.linalg import combiners, expr
from lowerdeck.passes.linalg.buffers import Sizes
from lowerdeck.passes.linalg.expr import Apply, Compare, Element, Expr, Loop, Opaque
from lowerdeck.passes.linalg.nest import Nest, Store, loops_among
from lowerdeck.passes.linalg.pair_searches import as_pair_search
from lowerdeck.passes.linalg.selections import as_selection

_WITHOUT_EFFECT = ("arith.", "math.", "complex.", "index.", "scf.", "ub.", "linalg.")
_READ_ONLY = (
    "affine.apply", "affine.min", "affine.max", "affine.delinearize_index",
    "affine.linearize_index", "memref.load", "memref.dim",
)  # fmt: skip


def indexing_maps(generic: ir.Operation) -> list[ir.AffineMap]:
    return [attribute.value for attribute in ir.attribute(generic, "indexing_maps")]


def reduces(generic: ir.Operation) -> list[bool]:
    """For each loop, whether it is a reduction."""
    return ["reduction" in str(kind) for kind in ir.attribute(generic, "iterator_types")]


def input_count(generic: ir.Operation) -> int:
    return int(ir.attribute(generic, "operandSegmentSizes")[0])


def read_generic(generic: ir.Operation, sizes: Sizes) -> list[Nest]:
    maps = indexing_maps(generic)
    loop_sizes = _loop_sizes(generic, maps, sizes)
    _require_windows_to_fit(generic, maps, loop_sizes, sizes)
    counters = [expr.counter(size) for size in loop_sizes]
    operands: list[Expr] = [
        expr.element(operand, [_subscript(result, counters) for result in map_.results])
        if ir.is_memref(operand.type)
        else expr.host(operand)
        for operand, map_ in zip(generic.operands, maps, strict=True)
    ]
    outputs = [output for output in operands[input_count(generic) :] if isinstance(output, Element)]
    body = _Body(ir.body(generic), operands, counters)

    # A loop is only run in parallel if each of its steps writes elements of its own.
    parallel = loops_among(
        counter
        for counter, is_reduction in zip(counters, reduces(generic), strict=True)
        if not is_reduction and all(counter in output.operands for output in outputs)
    )
    others = tuple(loop for loop in loops_among(counters) if loop not in parallel)
    stores = tuple(map(Store, outputs, body.yielded))
    nest = Nest(parallel, others, stores, generic.location, ordered=True, effects=body.effects)
    return [_unordered(nest) or nest]


def _loop_sizes(generic: ir.Operation, maps: Sequence[ir.AffineMap], sizes: Sizes) -> list[Index]:
    found: dict[int, Index] = {}
    for number, (operand, map_) in enumerate(zip(generic.operands, maps, strict=True)):
        for axis, result in enumerate(map_.results):
            if isinstance(result, ir.AffineDimExpr):
                size, loop = sizes.of(operand, axis), result.position
                message = f"dimension {axis} of operand {number} does not fit the other operands"
                found[loop] = sizes.require_same(found.get(loop, size), size, message)
    return [found[loop] for loop in sorted(found)]


def _require_windows_to_fit(
    generic: ir.Operation, maps: Sequence[ir.AffineMap], loops: Sequence[Index], sizes: Sizes
) -> None:
    """Has host code check the last step's compound subscripts, as MLIR does for static sizes."""
    is_static = all(size.static is not None for size in loops)
    for number, (operand, map_) in enumerate(zip(generic.operands, maps, strict=True)):
        for axis, result in enumerate(map_.results):
            if isinstance(result, ir.AffineDimExpr) or (
                is_static and not operand.type.is_dynamic_dim(axis)
            ):
                continue
            subscript = ir.AffineMapAttr.get(ir.AffineMap.get(len(loops), 0, [result]))
            last_step = [(size - 1).value for size in loops]
            last = build.value("affine.apply", last_step, build.index_type(), map=subscript)
            fits = Index(last).below(sizes.of(operand, axis))
            build.op(
                "cf.assert",
                [build.arith("ori", fits, product(loops).equals(0))],
                msg=f"dimension {axis} of operand {number} is too short for the other operands",
            )


def _subscript(affine: ir.AffineExpr, counters: Sequence[Expr]) -> Expr:
    if isinstance(affine, ir.AffineDimExpr):
        return counters[int(affine.position)]
    if isinstance(affine, ir.AffineConstantExpr):
        return expr.number(affine.value)
    lhs, rhs = _subscript(affine.lhs, counters), _subscript(affine.rhs, counters)
    if isinstance(affine, ir.AffineModExpr):  # Never negative, unlike the remainder.
        multiple = expr.apply("arith.muli", expr.apply("arith.floordivsi", lhs, rhs), rhs)
        return expr.apply("arith.subi", lhs, multiple)
    names = {
        ir.AffineAddExpr: "arith.addi",
        ir.AffineMulExpr: "arith.muli",
        ir.AffineFloorDivExpr: "arith.floordivsi",
        ir.AffineCeilDivExpr: "arith.ceildivsi",
    }
    return expr.apply(names[type(affine)], lhs, rhs)


def _unordered(nest: Nest) -> Nest | None:
    """The same nest with its reductions made explicit, if its steps may run in any order."""
    if nest.effects or not all(map(_is_one_to_one, nest.targets)):
        return None
    accumulators = [target for target in nest.targets if not nest.spans_reduced(target)]
    if nest.reduced and len(accumulators) < len(nest.targets) and _reads_own_output(nest):
        return None

    stores = [_finished(store, nest, accumulators) for store in nest.stores]
    finished: list[Store] | None = [store for store in stores if store is not None]
    if None in stores:
        if not nest.reduced or accumulators != nest.targets:
            return None
        search = nest.stores, nest.reduced
        finished = as_selection(*search) or as_pair_search(*search)
    if finished is None:
        return None
    unordered = replace(nest, stores=tuple(finished), ordered=False)
    return unordered if accumulators else replace(unordered, parallel=nest.loops, reduced=())


def _finished(store: Store, nest: Nest, accumulators: Sequence[Element]) -> Store | None:
    """What `store` leaves behind after all steps, if their order does not matter."""
    if store.target.loops == set(nest.loops):
        is_partial_result = nest.reduced and combiners.reads_any(store.value, accumulators)
        return None if is_partial_result else store
    if store.target not in accumulators:
        return None
    value = combiners.as_reduction(store.value, store.target, accumulators, nest.reduced)
    return None if value is None else Store(store.target, value)


def _reads_own_output(nest: Nest) -> bool:
    """Whether a step may read what an earlier one wrote, as in a running sum."""
    written = {origin for buffer in nest.writes for origin in origins(buffer)}
    inputs = [load.buffer for load in nest.loads if load not in nest.targets]
    return any(origins(buffer) & written for buffer in inputs + nest.captured_buffers)


def _is_one_to_one(target: Element) -> bool:
    varying = [subscript for subscript in target.operands if subscript.loops]
    return all(isinstance(s, Loop) for s in varying) and len(varying) == len(target.loops)


class _Body:
    """The block of a `linalg.generic` as expressions."""

    def __init__(self, block: ir.Block, arguments: Sequence[Expr], counters: Sequence[Expr]):
        self._known: dict[ir.Value, Expr] = dict(zip(block.arguments, arguments, strict=True))
        *ops, terminator = ir.ops_in(block)
        nested = [inner for op in ops for inner in ir.walk(op)]
        for op in nested:
            if op.name == "func.call":
                callee = ir.attribute(op, "callee")
                raise ir.error(op, f"cannot call @{callee} from a linalg op: it cannot be inlined")
            if op.name == "linalg.index":
                self._known[op.result] = counters[ir.attribute(op, "dim")]
        self._pure = all(
            op.name.startswith(_WITHOUT_EFFECT) or op.name in _READ_ONLY for op in nested
        )
        steps = [self._read(op) for op in ops if op.name != "linalg.index"]
        self.effects = () if self._pure else tuple(steps)
        self.yielded = [self._value(operand) for operand in terminator.operands]

    def _value(self, value: ir.Value) -> Expr:
        return self._known.get(value) or expr.host(value)

    def _read(self, op: ir.Operation) -> Expr:
        operands = tuple(map(self._value, op.operands))
        step: Expr
        if op.name == "memref.load" and self._pure:
            step = Element(op.result.type, operands[1:], op.operands[0], op.location, gathered=True)
        elif op.name in ("arith.cmpi", "arith.cmpf"):
            step = Compare(op.result.type, operands, build.predicate(op), op.location)
        elif op.name.startswith(_WITHOUT_EFFECT) and len(op.results) == 1 and not len(op.regions):
            attributes = tuple((name, op.attributes[name]) for name in op.attributes)
            step = Apply(op.result.type, operands, op.name, attributes, op.location)
        else:
            inputs = _inputs(op)
            step = Opaque(ir.NoneType.get(), tuple(map(self._value, inputs)), op, inputs, None)
            for number, result in enumerate(op.results):
                self._known[result] = replace(step, type=result.type, result=number)
            return step
        self._known[op.result] = step
        return step


def _inputs(op: ir.Operation) -> tuple[ir.Value, ...]:
    """The values that `op` takes from outside itself, and the loop counters that it reads."""
    inner = ir.walk(op)
    own = {result for each in inner if each.name != "linalg.index" for result in each.results}
    blocks = [block for each in inner for region in each.regions for block in region.blocks]
    own.update(argument for block in blocks for argument in block.arguments)
    return tuple(dict.fromkeys(v for each in inner for v in each.operands if v not in own))
