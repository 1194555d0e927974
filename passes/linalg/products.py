"""Finds the nests that are matrix products, and describes them to the contraction schedule."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lowerdeck import ir
from lowerdeck.passes.codegen.index import Index
from lowerdeck.passes.codegen.kernel import Kernel, allocate
from lowerdeck.passes.contraction.problem import Contraction, Operand
from lowerdeck.passes.linalg import buffers, expr, layout
from lowerdeck.passes.linalg.evaluator import Evaluator, can_vectorize
from lowerdeck.passes.linalg.expr import Element, Expr, Loop, Number, Reduce
from lowerdeck.passes.linalg.nest import Nest, assignment


@dataclass(frozen=True)
class Product:
    total: Reduce
    lhs: Element
    rhs: Element


def match_product(nest: Nest) -> Product | None:
    """The product of two buffers that `nest` computes, with nothing after it but an epilogue."""
    factors = _factors(nest)
    if factors is None or not can_vectorize(nest):
        return None
    lhs, rhs = factors
    if not (isinstance(lhs, Element) and isinstance(rhs, Element)):
        return None
    if not all(map(_is_operand, [lhs, rhs, *nest.targets])):
        return None
    if len({target.operands for target in nest.targets}) > 1 or nest.spans_reduced(nest.targets[0]):
        return None
    return Product(nest.reductions[0], lhs, rhs)


def isolate_factors(nest: Nest) -> list[Nest]:
    """Moves what a product computes on its factors into nests of their own, which come first.

    Left in place, it would be repeated for each row or column, and keep the product off the
    matrix instructions.
    """
    stored: dict[Expr, Element] = {}
    for factor in _factors(nest) or ():
        if not (isinstance(factor, Element) and _is_operand(factor)):
            loops = [loop for loop in nest.loops if loop in factor.loops]
            if loads := expr.find([factor], Element):
                loops = list(layout.in_memory_order(loops, max(loads, key=layout.bytes_touched)))
            stored[factor] = expr.element(allocate([n.size for n in loops], factor.type), loops)
    if not stored:
        return [nest]
    producers = [assignment(target, factor) for factor, target in stored.items()]
    return [*producers, nest.rewritten(expr.substitution(stored))]


def describe(nest: Nest, product: Product, name: str) -> Contraction:
    numbers = {loop: number for number, loop in enumerate(nest.loops)}
    nest = _without_zero_start(nest, product.total)
    along = next(iter(nest.targets[0].operands[-1].loops), None)

    def operand(access: Element) -> Operand:
        terms = (_linear_terms(subscript) or {} for subscript in access.operands)
        return Operand(access.buffer, tuple({numbers[n]: c for n, c in t.items()} for t in terms))

    def epilogue(kernel: Kernel, at: Mapping[int, ir.Value], total: ir.Value) -> list[ir.Value]:
        width = total.type.shape[0] if isinstance(total.type, ir.VectorType) else 1
        position = {loop: Index(at[numbers[loop]]) for loop in nest.parallel}
        evaluator = Evaluator(kernel, position, along, width, aligned=True)
        evaluator.define(product.total, total)
        return [evaluator.wide(store.value) for store in nest.stores]

    loads = expr.find(nest.values, Element, skip={product.total})
    vector_loads = [load for load in loads if along and layout.contiguous_loop(load) is along]
    return Contraction(
        name=name,
        location=nest.location,
        sizes=tuple(loop.size.raw for loop in nest.loops),
        lhs=operand(product.lhs),
        rhs=operand(product.rhs),
        accumulator=product.total.type,
        outputs=tuple(map(operand, nest.targets)),
        epilogue=epilogue,
        epilogue_reads=tuple(dict.fromkeys(load.buffer for load in vector_loads)),
    )


def _factors(nest: Nest) -> tuple[Expr, Expr] | None:
    """The two sides of a sum of products, before widening, if each is reused by the other."""
    if len(nest.reductions) != 1 or nest.reductions[0].combiner not in ("addf", "addi"):
        return None
    term = nest.reductions[0].term
    if not expr.is_op(term, "arith.mulf", "arith.muli"):
        return None
    lhs, rhs = term.operands
    if term.loops != set(nest.loops) or not (lhs.loops & rhs.loops).issuperset(nest.reduced):
        return None
    if lhs.loops <= rhs.loops or rhs.loops <= lhs.loops:
        return None
    sides = ((a, b) for a in _narrower_forms(lhs) for b in _narrower_forms(rhs))
    return next((a, b) for a, b in sides if a.type == b.type)


def _narrower_forms(factor: Expr) -> Sequence[Expr]:
    """`factor` and what it was widened from, narrowest first."""
    forms = [factor]
    while expr.is_op(forms[0], "arith.extf", "arith.extsi"):
        forms.insert(0, forms[0].operands[0])
    return forms


def _is_operand(access: Element) -> bool:
    linear = all(_linear_terms(subscript) is not None for subscript in access.operands)
    return linear and not access.gathered and buffers.is_strided(access.buffer.type)


def _linear_terms(subscript: Expr) -> dict[Loop, int] | None:
    """The positive coefficient of each loop, if `subscript` is a sum of such terms."""
    if isinstance(subscript, Loop):
        return {subscript: 1}
    if isinstance(subscript, Number):
        return {} if subscript.number == 0 else None
    if not expr.is_op(subscript, "arith.addi", "arith.muli"):
        return None
    first, second = subscript.operands
    terms = _linear_terms(first)
    if terms is not None and expr.is_op(subscript, "arith.addi"):
        more = _linear_terms(second)
        if more is not None:
            return {n: terms.get(n, 0) + more.get(n, 0) for n in terms | more}
    elif terms is not None and isinstance(second, Number) and second.number > 0:
        return {loop: factor * int(second.number) for loop, factor in terms.items()}
    return None


def _without_zero_start(nest: Nest, total: Reduce) -> Nest:
    """The sum starts from zero already, so a fill with zeros needs no addition."""

    def change(node: Expr, operands: list[Expr]) -> Expr:
        if expr.is_op(node, "arith.addf") and operands[1] is total and _is_zero(operands[0]):
            return total
        return node.over(operands)

    return nest.rewritten(change)


def _is_zero(value: Expr) -> bool:
    source = _narrower_forms(value)[0]
    constant = ir.defining_op(source.value) if isinstance(source, expr.Host) else None
    is_constant = constant is not None and constant.name == "arith.constant"
    return is_constant and ir.attribute(constant, "value") == 0
