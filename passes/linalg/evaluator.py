"""Builds the ops for expressions at one position of a nest, inside a kernel."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy

from lowerdeck import ir
from lowerdeck.ir import build
from lowerdeck.passes.codegen.addresses import load_aligned
from lowerdeck.passes.codegen.index import Index, delinearize, increment
from lowerdeck.passes.codegen.kernel import Kernel
from lowerdeck.passes.linalg import expr, layout
from lowerdeck.passes.linalg.expr import (
    Apply,
    Compare,
    Coordinate,
    Element,
    Expr,
    Host,
    Loop,
    Number,
    Opaque,
)
from lowerdeck.passes.linalg.nest import Nest, Store

_ELEMENTWISE = ("arith.", "math.")


def can_vectorize(nest: Nest) -> bool:
    """Whether each value that varies can be an element of a vector."""
    scalars = ir.IntegerType | ir.FloatType | ir.IndexType
    return all(isinstance(node.type, scalars) for node in nest.nodes if node.loops)


class Evaluator:
    """Evaluates `width` consecutive steps of the loop `along` at once.

    What depends on that loop is a vector, the rest stays scalar. Values are remembered, so an
    evaluator serves one block; `at` makes one for a block inside it.
    """

    def __init__(
        self,
        kernel: Kernel,
        position: Mapping[Loop, Index],
        along: Loop | None = None,
        width: int = 1,
        aligned: bool = False,
    ) -> None:
        """`aligned` promises that each contiguous load is from a buffer with aligned rows."""
        self.width = width
        self._kernel = kernel
        self._position = dict(position)
        self._along = along if width > 1 else None
        self._aligned = aligned
        self._values: dict[Expr, ir.Value] = {}
        self._built: dict[Hashable, ir.Operation] = {}
        self._odometers: dict[Loop, list[ir.Value]] = {}

    def at(self, position: Mapping[Loop, Index]) -> Evaluator:
        """An evaluator that knows the position of more loops, and all that this one has built."""
        inner = copy(self)
        inner._position = {**self._position, **position}
        inner._values, inner._built = dict(self._values), dict(self._built)
        inner._odometers = dict(self._odometers)
        return inner

    def learn(self, outer: Evaluator) -> None:
        """Takes over what `outer`, from which this one came, has evaluated since."""
        self._values.update(outer._values)

    def define(self, node: Expr, value: ir.Value) -> None:
        self._values[node] = value

    def __call__(self, root: Expr) -> ir.Value:
        for node in expr.postorder([root], skip=self._values):
            self._values[node] = self._build(node)
        return self._values[root]

    def wide(self, root: Expr) -> ir.Value:
        """The value of `root` at the full width, even where it does not vary."""
        return self.widen(self(root))

    def widen(self, value: ir.Value) -> ir.Value:
        if self.width == 1 or isinstance(value.type, ir.VectorType):
            return value
        return self._op("vector.broadcast", [value], self._vector(value.type))

    def hoist(self, roots: Iterable[Expr]) -> None:
        """Evaluates each part of `roots` that needs no loop without a position yet."""
        for node in expr.postorder(roots, skip=self._values):
            if node.loops <= self._position.keys():
                self(node)

    def store(self, store: Store) -> None:
        target, value = store.target, self(store.value)
        buffer = self._kernel.use(target.buffer)
        if not self._varies(target):
            build.store(value, buffer, [self(subscript) for subscript in target.operands])
        elif layout.contiguous_loop(target) is self._along:
            build.op("vector.store", [self.widen(value), buffer, *self._first_subscripts(target)])
        else:
            for lane in range(self.width):
                scalar, *subscripts = self._lane([store.value, *target.operands], lane)
                build.store(scalar, buffer, subscripts)

    def _varies(self, node: Expr) -> bool:
        return self._along in node.loops

    def _vector(self, element: ir.Type) -> ir.Type:
        return ir.VectorType.get([self.width], element)

    def _build(self, node: Expr) -> ir.Value:
        if isinstance(node, Loop):
            first = self._position[node].value
            if not self._varies(node):
                return first
            steps = build.value("vector.step", [], self._vector(node.type))
            return build.arith("addi", self.widen(first), steps)
        if isinstance(node, Coordinate):
            return self._coordinates(node)[node.axis]
        if isinstance(node, Number):
            return build.constant(node.number, node.type)
        if isinstance(node, Host):
            return self._kernel.use(node.value)
        if isinstance(node, Compare):
            lhs, rhs = map(self.wide if self._varies(node) else self, node.operands)
            with node.location:
                return build.compare(node.predicate, lhs, rhs)
        if isinstance(node, Element) and self._varies(node):
            if layout.contiguous_loop(node) is self._along:
                return self._load_vector(node)
        elif isinstance(node, Apply) and self._varies(node) and node.name.startswith(_ELEMENTWISE):
            operands = [self.wide(operand) for operand in node.operands]
            with node.location:
                return self._op(node.name, operands, self._vector(node.type), node.attributes)
        if not self._varies(node):
            return self._build_scalar(node, [self(operand) for operand in node.operands])
        lanes = [self._build_scalar(node, self._lane(node.operands, i)) for i in range(self.width)]
        return build.from_elements(lanes)

    def _coordinates(self, node: Coordinate) -> list[ir.Value]:
        """Divides for the first step only, and counts on from there like an odometer."""
        (loop,) = node.loops
        if loop not in self._odometers:
            sizes = [self._kernel.index(size) for size in node.sizes]
            steps = [delinearize(self._position[loop], sizes)]
            while self._varies(node) and len(steps) < self.width:
                steps.append(increment(steps[-1], sizes))
            axes = [[index.value for index in axis] for axis in zip(*steps, strict=True)]
            self._odometers[loop] = [build.from_elements(a) if a[1:] else a[0] for a in axes]
        return self._odometers[loop]

    def _build_scalar(self, node: Expr, operands: Sequence[ir.Value]) -> ir.Value:
        if isinstance(node, Element):
            with node.location:
                return build.load(self._kernel.use(node.buffer), operands)
        if isinstance(node, Apply):
            with node.location:
                return self._op(node.name, operands, node.type, node.attributes)
        assert isinstance(node, Opaque), "the schedule defines each reduction before its uses"
        key = (node.op, *operands)
        if key not in self._built:
            self._built[key] = _copy(node.op, dict(zip(node.inputs, operands, strict=True)))
        return None if node.result is None else self._built[key].results[node.result]

    def _load_vector(self, load: Element) -> ir.Value:
        buffer, subscripts = self._kernel.use(load.buffer), self._first_subscripts(load)
        with load.location:
            if self._aligned:
                return load_aligned(buffer, subscripts, self.width)
            return build.value("vector.load", [buffer, *subscripts], self._vector(load.type))

    def _first_subscripts(self, access: Element) -> list[ir.Value]:
        return self._lane(access.operands, 0)

    def _lane(self, nodes: Iterable[Expr], lane: int) -> list[ir.Value]:
        """The scalar that each of `nodes` has at one of the steps."""
        return [
            (self._position[node] + lane).value
            if isinstance(node, Loop) and node is self._along
            else build.extract(self(node), lane)
            if self._varies(node)
            else self(node)
            for node in nodes
        ]

    def _op(
        self,
        name: str,
        operands: Sequence[ir.Value],
        type_: ir.Type,
        attributes: tuple[tuple[str, ir.Attribute], ...] = (),
    ) -> ir.Value:
        """Fused nests often repeat each other's arithmetic: it is built once."""
        key = (name, type_, attributes, *operands)
        if key not in self._built:
            self._built[key] = build.op(name, operands, [type_], **dict(attributes))
        return self._built[key].result


def _copy(op: ir.Operation, inputs: Mapping[ir.Value, ir.Value]) -> ir.Operation:
    """A copy of `op` that uses other inputs, and has no `linalg.index` left inside."""
    duplicate = op.clone(ir.InsertionPoint.current).operation
    for old, new in list(zip(ir.walk(op), ir.walk(duplicate), strict=True)):
        for number, operand in enumerate(old.operands):
            if operand in inputs:
                new.operands[number] = inputs[operand]
    for counter in ir.find(duplicate, "linalg.index"):
        counter.erase()
    return duplicate
